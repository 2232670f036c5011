// SPDX-License-Identifier: GPL-2.0-or-later
// What changed between two totals: commands, and their reasons and stacks, matched by name.
//
// Every amount is a rate, per second of its own span, so the spans may differ in length. A diff
// borrows from both totals.
#pragma once

#include "base/mem.h"
#include "model/interval.h"

enum diff_side {
    DIFF_OLD,
    DIFF_NEW,
    DIFF_SIDES,
};

// Either may be UNKNOWN.
struct diff_change {
    uint64_t rate[DIFF_SIDES];
};

enum diff_measure {
    DIFF_RUN,
    DIFF_QUEUED,
    DIFF_STALLED,
    DIFF_BLOCKED,
    DIFF_SWITCHES,
    DIFF_FIRST_EVENT, // the diff's events follow
};

// All the processes of one name.
struct diff_command {
    const struct text *comm;
    uint64_t process_count[DIFF_SIDES];
    uint64_t unnamed_ns[DIFF_SIDES][KIND_COUNT]; // time without a reason
    uint64_t stackless_ns[DIFF_SIDES][KIND_COUNT];
    struct usage usage[DIFF_SIDES];
    uint64_t stalled_ns[DIFF_SIDES];
    struct diff_change measures[DIFF_FIRST_EVENT + DIFF_SIDES * MAX_EVENTS];
};

// One command's time for one reason, or for one reason in one stack. On a side where it was not
// seen, its rate is UNKNOWN if half of it could hide in that command's unexplained time.
struct diff_wait {
    const struct diff_command *command;
    const struct stack *stack;
    uint8_t kind;
    uint8_t reason;
    uint8_t detail;
    uint8_t verdict;
    bool estimated;
    uint64_t ns[DIFF_SIDES];
    struct diff_change change;
};

typedef VECTOR(struct diff_wait *) diff_waits;

// The regions of one name. A side that lacks it has NULL.
struct diff_region {
    const struct text *name;
    const struct passes *passes[DIFF_SIDES];
};

// A time of the mean pass on each side; UNKNOWN without a pass.
struct pass_times {
    uint64_t wall_ns[DIFF_SIDES], p99_ns[DIFF_SIDES], run_ns[DIFF_SIDES], queued_ns[DIFF_SIDES],
        blocked_ns[DIFF_SIDES];
    uint64_t count[DIFF_SIDES];
};

struct pass_times diff_region_times(const struct diff_region *region);

// Each list has the greatest change first, then the unknown ones, then waits that are no stall.
struct diff {
    const struct interval *totals[DIFF_SIDES];
    const struct text *events[DIFF_SIDES * MAX_EVENTS]; // of either side
    unsigned event_count;
    VECTOR(struct diff_command *) commands;
    diff_waits reasons;
    diff_waits stacks;
    VECTOR(struct diff_region) regions; // in the order in which they were named
    struct arena arena;
};

void diff_init(struct diff *diff, const struct interval *old, const struct interval *new);
void diff_deinit(struct diff *diff);

bool diff_change_is_known(struct diff_change change);
// How far apart its rates are; 0 if that is unknown.
uint64_t diff_change_size(struct diff_change change);
// "new", "gone", or NULL for what both sides have or may have.
const char *diff_command_status(const struct diff_command *command);
const char *diff_wait_status(const struct diff_wait *wait);
