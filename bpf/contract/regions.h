// SPDX-License-Identifier: GPL-2.0-or-later
// The contract between the region probes and user space. docs/regions.md explains the pairing.
#pragma once

#include "bpf/contract/shared.h"
#include "bpf/contract/site.h"

#define REGION_RECORDS 16384 // pairs of a region and a living thread that has entered it
#define REGION_SITES 512

// A probe's cookie is the index of its site.
struct region_site {
    __u32 region;
    __u32 roles;
    __u64 cost_ns;
    struct jump_operand jump;
};

struct region_totals {
    __u64 run_ns;
    __u64 queued_ns;
    __u64 blocked_ns;
    __u64 switches;
    __u64 unread_ns;
    struct bperf_count counts[BPERF_MAX_EVENTS];
};

struct region_sums {
    __u64 count;
    __u64 abandoned;
    __u64 probes_ns;
    __u64 longest_ns; // since the last cut
    struct region_totals totals;
    __u32 lengths[LENGTH_BUCKETS]; // running counts, which wrap
};

struct region_key {
    __u32 slot;
    __u32 generation;
    __u32 region;
};

// Only its own thread writes a region record, and changes the sums under an odd `sequence`. User
// space zeroes it once the thread is dead.
struct region_record {
    __u32 sequence;
    __u32 cuts;
    struct region_key key;
    __u8 used;
    __u8 is_open;
    __u8 repeats; // the next entry is a turn of a loop
    // Of the open pass.
    __u32 depth; // of the A..B pairs inside it
    __u64 stack_pointer;
    __u64 return_address;
    __u64 exec_id;
    __u64 probes_ns;
    struct region_totals start;
    struct region_totals end;

    struct region_sums now;
    struct region_sums saved; // before its first change after cut number `cuts`
};
