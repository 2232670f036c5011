// SPDX-License-Identifier: GPL-2.0-or-later
// A numbered run of intervals: the live machine's recent history, a snapshot, or a test's fake.
//
// An implementation embeds struct source as its first member. One thread uses it at a time.
#pragma once

#include "base/error.h"
#include "model/interval.h"

// The intervals first to first + count - 1. A history forgets its oldest, so first can rise.
struct source_range {
    uint64_t first;
    uint64_t count;
};

// One interval in brief, for a timeline: the mean number of threads in each state.
struct activity {
    float runnable; // running or queued
    float stalled;
    uint64_t end_realtime_ns;
};

struct source;

// Each interval that is returned is a reference that the caller owns.
struct source_ops {
    struct source_range (*range)(const struct source *source);
    int (*load)(struct source *source, uint64_t index, const struct interval **out,
                struct error *error);
    // One interval for a whole range, which is not empty.
    int (*total)(struct source *source, struct source_range range, const struct interval **out,
                 struct error *error);
    void (*destroy)(struct source *source);
    // Costs nothing. NULL for an interval that has never been loaded or been part of a total.
    const struct activity *(*activity)(const struct source *source, uint64_t index);
};

struct source {
    const struct source_ops *ops;
};
