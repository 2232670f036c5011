// SPDX-License-Identifier: GPL-2.0-or-later
// Counts the goroutines of Go processes by their stacks, within a share of the CPU. For the stacks
// thread.
#pragma once

#include "live/maps/mappings.h"
#include "model/goroutines.h"
#include "runtimes/runtime_processes.h"
#include "verdicts/judgement.h"

// All zeros is ready for use.
struct goroutine_counter {
    struct table by_pid;
    double spent_ns; // beyond its share
    uint64_t renewed_ns;
};

struct goroutine_sources {
    struct runtime_processes *processes;
    struct mappings *mappings;
    uint64_t mappings_ns; // as of which they may be asked
    const struct user_rules *user_rules;
    double cpu_share;
};

void goroutine_counter_deinit(struct goroutine_counter *counter);
// A watched Go process. One that is new is due to be counted.
void goroutine_counter_meet(struct goroutine_counter *counter, pid_t pid);
// Any process that has run, and so may have other goroutines by now.
void goroutine_counter_outdate(struct goroutine_counter *counter, pid_t pid);
// Counts those that are due, the longest so first, as far as its share goes or else all.
void goroutine_counter_renew(struct goroutine_counter *counter,
                             const struct goroutine_sources *sources, bool is_unbudgeted);
// Replaces the list's contents with the latest counts.
void goroutine_counter_read(const struct goroutine_counter *counter, struct goroutine_list *out);
