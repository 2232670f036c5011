// SPDX-License-Identifier: GPL-2.0-or-later
// Which threads are sampled, and what is copied beside each of perf's samples.
#pragma once

#include "bpf/contract/shared.h"

// Among those that are watched. Its parts intersect, and all zeros is all of them.
struct sample_scope {
    __u64 cgroup_id; // with all below it
    __s32 pid;
    __s32 tid;
};

// A record of the ring that goes with the samples. It ends where its sequel does.
struct sample_supplement {
    __u64 time_ns;
    __s32 tid;
    __u16 flags; // of a capture's: those for its last two members
    __u64 registers[CAPTURE_REGISTER_WORDS];
    __u8 red_zone[RED_ZONE_BYTES];
    union stack_sequel sequel;
};
