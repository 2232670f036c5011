// SPDX-License-Identifier: GPL-2.0-or-later
// The live machine as a producer of intervals.
//
// Collection runs on two threads of its own: the totals thread, whose loop is in live.c, and the
// stacks thread. The producer's functions pass requests to them, and only `destroy` waits for long.
#pragma once

#include "live/refresher.h"
#include "model/producer.h"

struct live_options {
    struct refresher_options refresher;
    bool may_poll;           // turn to /proc if the user or the kernel lacks what BPF needs
    bool wants_groups;       // in every interval, and not only while the screen shows them
    uint64_t first_delay_ns; // the first interval's length; 0 for the usual one
    uint64_t iterations;     // 0: no limit
    uint64_t duration_ns;    // 0: no limit
    struct sampler_options sampling;
    struct user_rules user_rules; // borrowed until live_create() returns
    // Called on the caller's thread, before and after each step that needs capabilities.
    void (*raise_privileges)(void);
    void (*lower_privileges)(void);
};

// Loads and attaches everything, and checks that the filter names things that exist. Time 0 is on
// return, so release the command after this.
int live_create(const struct live_options *options, struct producer **out, struct error *error);
