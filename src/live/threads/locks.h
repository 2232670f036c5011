// SPDX-License-Identifier: GPL-2.0-or-later
// Who holds the mutexes that threads are waiting for, and which of those waits form a cycle. For
// the totals thread.
//
// The task iterator reads a mutex's owner from the target's memory, along with one waiter's stack.
// The target is never stopped, so that reading counts only while the owner cannot have run since.
#pragma once

#include "live/stacks/stacks_thread.h"
#include "live/threads/lock_verdicts.h"

// All zeros is ready for use.
struct locks {
    struct table by_address; // and process
    VECTOR(struct tracked_thread *) waiters;
    struct table contention; // by process: time waited for locks since the last review
    struct lock_verdicts verdicts;
    uint64_t review_ns;
    uint64_t walks;
};

void locks_deinit(struct locks *locks);
// After thread_table_update(): drops the waits that have ended, and asks for the owners that may
// have changed, and for what they are doing.
void locks_review(struct locks *locks, const struct thread_table *thread_table,
                  struct flush_request *flush, uint64_t now_ns);
void locks_note(struct locks *locks, struct tracked_thread *thread,
                const struct resolved_wait *resolved);
// Sets each waiter's holder, and corrects verdicts by them. It may be repeated within a refresh.
void locks_find_holders(struct locks *locks, const struct thread_table *thread_table,
                        uint64_t cut_ns);
// After that, once in each refresh.
void locks_find_deadlocks(struct locks *locks, struct interval *interval);
