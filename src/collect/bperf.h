// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps each event open once on every online CPU, and has the kernel charge the counts to threads.
//
// Once the programs are loaded, only the totals thread uses it.
#pragma once

#include "base/clock.h"
#include "collect/programs.h"

// Counts that are older than this at a cut are read anew; the rest falls to the next interval.
#define BPERF_FRESH_NS (250 * NS_PER_US)

struct bperf {
    struct programs *programs;
    int *event_fds; // indexed like the perf_events map; -1 where none is open
    struct cpu_list online;
    struct kept_file online_file;
    bool cpus_reopened;     // until the caller clears it
    size_t most_interrupts; // of other CPUs at one cut
    char slow_read_note[200];
};

// It needs bperf_deinit() whether this succeeds or not.
int bperf_init(struct bperf *bperf, struct programs *programs, bool interrupt_isolated,
               struct error *error);
void bperf_deinit(struct bperf *bperf);
// Opens the events of each CPU that has come online since the last call.
int bperf_follow_cpus(struct bperf *bperf, struct error *error);
// These do a switch's accounting on every busy CPU. The first interrupts each in turn.
int bperf_sync_now(struct bperf *bperf, struct error *error);
// This leaves out those that have switched just now and the isolated ones, and takes no longer for
// many than for two.
int bperf_sync_at_cut(struct bperf *bperf, struct error *error);
