// SPDX-License-Identifier: GPL-2.0-or-later
// Turns a thread's running totals, which stop at its last event, into its time up to any moment.
// These are pure functions.
#pragma once

#include <stdint.h>

#include "bpf/contract/shared.h"

// How far a thread has been reported. A new thread starts with zeros, and until_ns at its birth.
struct time_split {
    uint64_t until_ns;
    uint64_t run_ns;
    uint64_t queued_ns;
    uint64_t blocked_ns;
};

// The wait that a thread is in, as it stands at time_ns. It must be queued or blocked.
struct wait_span time_split_open_wait(const struct thread_state *state, uint64_t time_ns);

// Moves *reported on to time_ns, or to the thread's death, and returns the time in between. Its
// three parts add up to exactly that length, whatever races the state has been through.
struct time_split time_split_advance(struct time_split *reported, const struct thread_state *state,
                                     uint64_t time_ns);
