// SPDX-License-Identifier: GPL-2.0-or-later
// Counters by cgroup and by command that only rise, in bounded memory. All zeros is empty.
//
// A total would not do: it moves time between reasons, and keeps every thread.
#pragma once

#include "base/clock.h"
#include "base/mem.h"
#include "model/interval.h"
#include "model/region_sums.h"

// Of cgroups, and of commands. Further ones share the group METRICS_OTHER.
#define METRICS_MAX_GROUPS 500
#define METRICS_OTHER "[other]"
// A longer name keeps its end, after "...".
#define METRICS_MAX_NAME 512
// A group that has had no thread for this long is not shown. After as long again it may give way
// to a new one, so that a series never starts again without a gap.
#define METRICS_ABSENT_NS (900 * NS_PER_S)

enum grouping {
    BY_CGROUP, // without those below it, so that groups add up
    BY_COMMAND,
    GROUPING_COUNT,
};

// The part of a reason's time that has one verdict and detail.
struct metrics_verdict {
    uint8_t reason;
    uint8_t verdict;
    uint8_t detail;
    uint64_t ns;
};

struct metrics_group {
    char *name; // cleaned, since two series may not have one label
    uint64_t seen_ns;
    struct usage usage;
    struct usage fresh;          // of the interval that is being added
    uint64_t events[MAX_EVENTS]; // scaled in each interval, since the scale can fall
    uint64_t reason_ns[KIND_COUNT][REASON_COUNT];
    uint64_t estimated_ns; // the part of the reasons that is scaled up from samples
    VECTOR(struct metrics_verdict) verdicts; // of the waits for which cause_is_qualified()
};

struct metrics_groups {
    struct table by_name;
    VECTOR(struct metrics_group *) list; // by name
};

struct metrics {
    struct metrics_groups groups[GROUPING_COUNT];
    struct losses lost;
    struct passes passes[REGION_MAX]; // in the order of the regions
    bool has_verdicts;                // some group has had one
    uint64_t elapsed_ns;
};

void metrics_add(struct metrics *metrics, const struct interval *interval);
void metrics_deinit(struct metrics *metrics);

static inline bool metrics_shows(const struct metrics *metrics, const struct metrics_group *group)
{
    return metrics->elapsed_ns - group->seen_ns < METRICS_ABSENT_NS;
}
