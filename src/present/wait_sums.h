// SPDX-License-Identifier: GPL-2.0-or-later
// The waits of many threads, summed by what a reader can tell apart.
#pragma once

#include "present/rows.h"
#include "present/stack_line.h"

struct wait_sum {
    // Of its longest part; without a cgroup or a holder, and never estimated. The object is NULL if
    // the parts differ in it.
    struct cause cause;
    bool estimated; // some part is
    bool troubling; // a stall or a wait for a CPU, and long enough to matter
    uint64_t ns;
    uint64_t all_ns; // of all the waits in its scope
    size_t thread_count;
    const struct process *process; // of its longest part
    bool many_processes;
    const struct thread *oldest; // has been in this wait the longest, and still is; may be NULL

    // Of the lock, at the end of the span. The holder is NULL if it is unknown or not watched.
    pid_t holder_tid;
    const struct process *holder_process;
    const struct thread *holder;
    const struct wait_sum *blocks; // the wait for a lock whose holder waits here; may be NULL

    struct stack_marks marks;
    uint64_t longest_ns;
    uint64_t last_thread_serial; // so that a thread counts once
    bool many_objects;
};

// Fills an empty list with a row for each sum, named by its reason or else its kind. Trouble comes
// first, then the waits of a lock's holder, then the rest; within each, the longest.
void rows_add_waits(struct rows *rows, const struct interval *interval, struct scope scope,
                    enum wait_grain grain);
// Sets the marks of some rows, for lines that are drawn together.
void wait_rows_tell_apart(const struct row *rows, size_t count);

// Plain waiting for work, by threads that hold nobody up.
static inline bool wait_sum_is_idle(const struct wait_sum *sum)
{
    return sum->cause.idle && !sum->blocks;
}

// The sum's time, which starts with '~' if it is an estimate.
struct amount wait_sum_duration(const struct wait_sum *sum);
