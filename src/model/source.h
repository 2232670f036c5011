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
};

struct source {
    const struct source_ops *ops;
};
