// SPDX-License-Identifier: GPL-2.0-or-later
// Whether switches so outnumber the chosen waits that an interrupt for each of those costs less
// than a hook at every switch. For the stacks thread. All zeros is a calm start.
#pragma once

#include <stdbool.h>

#include "base/clock.h"

// An interrupt costs about as much as 16 entries to a hook. The gaps between these pairs keep the
// decision from flapping, since each change patches the kernel's code.
#define STORM_BEGIN_SWITCHES_PER_STACK 32
#define STORM_END_SWITCHES_PER_STACK 8
#define STORM_BEGIN_SWITCHES_PER_MS 20
#define STORM_END_SWITCHES_PER_MS 5
#define STORM_BEGIN_NS (400 * NS_PER_MS)
#define STORM_END_NS (10 * NS_PER_S)
// After the interrupts have failed, the usual hook stays for this long.
#define STORM_PAUSE_NS (60 * NS_PER_S)
#define STORM_MIN_UNTAKEN 8

struct storm_counts {
    uint64_t time_ns;
    uint64_t switches;
    uint64_t stacks;
    uint64_t uncaptured_stacks;
    uint64_t missed_arrivals;
};

struct storm {
    bool is_on;
    uint64_t paused_until_ns;
    struct storm_counts judged;
};

// The counts are running totals.
static inline void storm_judge(struct storm *storm, struct storm_counts now)
{
    uint64_t span_ns = now.time_ns - storm->judged.time_ns;
    uint64_t switches = now.switches - storm->judged.switches;
    uint64_t stacks = now.stacks - storm->judged.stacks;
    bool was_on = storm->is_on;
    uint64_t per_stack = was_on ? STORM_END_SWITCHES_PER_STACK : STORM_BEGIN_SWITCHES_PER_STACK;
    uint64_t per_ms = was_on ? STORM_END_SWITCHES_PER_MS : STORM_BEGIN_SWITCHES_PER_MS;
    uint64_t untaken = now.uncaptured_stacks - storm->judged.uncaptured_stacks;
    // A real-time kernel defers these interrupts, and only the usual hook sees a missed switch.
    bool has_failed = was_on && ((untaken >= STORM_MIN_UNTAKEN && untaken > stacks / 8) ||
                                 now.missed_arrivals != storm->judged.missed_arrivals);

    if (has_failed)
        storm->paused_until_ns = now.time_ns + STORM_PAUSE_NS;
    else if (span_ns < (was_on ? STORM_END_NS : STORM_BEGIN_NS))
        return;
    storm->is_on = now.time_ns >= storm->paused_until_ns && switches >= per_stack * stacks &&
                   switches >= per_ms * (span_ns / NS_PER_MS);
    storm->judged = now;
}
