// SPDX-License-Identifier: GPL-2.0-or-later
// The record source that reads the kernel's maps. Once it is set up, for the totals thread.
#pragma once

#include "collect/bperf.h"
#include "collect/ring_reader.h"

// All zeros is safe to deinit.
struct bpf_records {
    struct record_source source;
    struct programs *programs;
    struct bperf *bperf;
    struct ring_reader notices;
    notice_handler *take_notice; // of the drain that is under way
    void *notice_context;
    VECTOR(uint32_t) unreleased_slots;
    VECTOR(uint64_t) pending_cgroups; // belong in the filter, but are not yet in its map
    bool skips_trigger;               // in the test that proves what the read trigger is for
    uint64_t triggered_ns; // when the last cut began to read the counters; 0 if it spared no CPU

    uint64_t dispatch_ns;            // what entering a tracepoint's hook costs
    uint64_t stack_hook_dispatch_ns; // and entering the stack hook
    struct cpu_stats last_stats;
    uint64_t hooks_ns;
};

// Gives the kernel all slots. The programs must be mapped; bperf may be set up later.
int bpf_records_init(struct bpf_records *records, struct programs *programs, struct bperf *bperf);
void bpf_records_deinit(struct bpf_records *records);
