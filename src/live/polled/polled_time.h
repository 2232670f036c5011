// SPDX-License-Identifier: GPL-2.0-or-later
// Splits the time between two readings of a thread's totals in /proc into run, queued and blocked.
#pragma once

#include "live/polled/task_files.h"

struct polled_time {
    struct task_times times; // at the last reading
    struct task_status status;
    uint64_t foreseen_ns; // of a queued wait that was booked before the kernel added it up
};

// Adds exactly elapsed_ns to the state's totals, and returns the blocked part.
uint64_t polled_time_advance(struct polled_time *last, const struct task_times *times,
                             const struct task_status *status, uint64_t elapsed_ns,
                             struct thread_state *state);
