// SPDX-License-Identifier: GPL-2.0-or-later
// Corrects verdicts by who holds which lock. For the totals thread.
//
// A thread's own wait is a stall while it holds a lock that others wait for. But if it is waiting
// for work, in the function in which they wait for the lock, they are all a pool. What is learnt
// from an open wait holds for the ended waits at the same stack.
#pragma once

#include "live/threads/changed_verdicts.h"

// All zeros is ready for use.
struct lock_verdicts {
    struct table stacks;             // by process and stack: what was learnt there
    struct changed_verdicts changed; // at the last refresh
    size_t comparisons_left;         // in this refresh
};

void lock_verdicts_deinit(struct lock_verdicts *verdicts);
// At each refresh, in this order. The first undoes what the last refresh did to open waits.
void lock_verdicts_begin(struct lock_verdicts *verdicts, const struct thread_table *table);
// `holder` is NULL if the lock does not say. `owner_read_ns` is when it was seen to hold it.
void lock_verdicts_note(struct lock_verdicts *verdicts, const struct thread_table *table,
                        struct tracked_thread *waiter, struct tracked_thread *holder,
                        uint64_t owner_read_ns);
// `contended` has the serials of the processes in which threads have waited for locks of late.
void lock_verdicts_end(struct lock_verdicts *verdicts, const struct thread_table *table,
                       const struct table *contended, uint64_t cut_ns);
