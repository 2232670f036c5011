// SPDX-License-Identifier: GPL-2.0-or-later
// What the kernel says of the whole machine, and of a cgroup's limits. Any figure may be UNKNOWN.
#pragma once

#include "base/text.h"
#include "model/usage.h"

// Snapshots have these numbers, so add at the end.
enum machine_figure {
    // At the end of the span.
    MACHINE_MEMORY_BYTES,
    MACHINE_AVAILABLE_BYTES,
    MACHINE_SWAP_BYTES,
    MACHINE_SWAP_USED_BYTES,
    MACHINE_LOAD_1, // in hundredths
    MACHINE_LOAD_5,
    MACHINE_LOAD_15,
    // Within the span. Pressure is the time in which some task waited for that.
    MACHINE_CPU_PRESSURE_NS,
    MACHINE_MEMORY_PRESSURE_NS,
    MACHINE_IO_PRESSURE_NS,
    MACHINE_READ_BYTES,
    MACHINE_WRITTEN_BYTES,
    MACHINE_RECEIVED_BYTES,
    MACHINE_SENT_BYTES,
    MACHINE_FIGURES,
    MACHINE_FIRST_SUM = MACHINE_CPU_PRESSURE_NS,
};

struct machine_figures {
    uint64_t of[MACHINE_FIGURES];
};

static inline uint64_t machine_used_bytes(const struct machine_figures *machine)
{
    uint64_t all = machine->of[MACHINE_MEMORY_BYTES],
             available = machine->of[MACHINE_AVAILABLE_BYTES];

    return all == UNKNOWN || available > all ? UNKNOWN : all - available;
}

// A limit that is not set is UNKNOWN.
enum group_figure {
    GROUP_MEMORY_BYTES,
    GROUP_MEMORY_LIMIT,
    GROUP_CPU_LIMIT, // nanoseconds a second
    GROUP_TASKS,
    GROUP_TASK_LIMIT,
    GROUP_FIGURES,
};

// The hierarchies of cgroup v1 that have limits worth showing.
enum v1_hierarchy {
    V1_MEMORY,
    V1_CPU,
    V1_HIERARCHIES,
};

#define MAX_GROUP_STATES 2048 // in one span

// A cgroup at the end of a span.
struct group_state {
    uint64_t id;                // of a struct cgroup, or the hash of v1_name
    const struct text *v1_name; // such as "memory:/shop"; NULL for one of v2
    const struct text *name;    // of its container or pod, as the host's files give it; may be NULL
    uint64_t of[GROUP_FIGURES];
};
