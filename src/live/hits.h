// SPDX-License-Identifier: GPL-2.0-or-later
// Where in the code the samples fell. The namer owns it.
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct space;

// All zeros is empty.
struct hits {
    uint64_t total_ns;
};

// The resolver's thread calls this for each sample that it accepts, with the interrupted
// instruction. space is borrowed, and NULL for the kernel; weight_ns is the time between samples.
static inline void hits_note(struct hits *hits, struct space *space, pid_t pid, uint64_t address,
                             uint64_t weight_ns)
{
    (void)space;
    (void)pid;
    (void)address;
    hits->total_ns += weight_ns;
}
