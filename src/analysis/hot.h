// SPDX-License-Identifier: GPL-2.0-or-later
// The functions that running time went to. The names are borrowed from the interval, and are
// outside text.
#pragma once

#include "analysis/flame.h"
#include "base/mem.h"

struct hot_function {
    const struct text *name;
    uint64_t self_ns;  // as the innermost frame
    uint64_t total_ns; // anywhere in the stack, counted once
    bool kernel;
};

struct hot {
    VECTOR(struct hot_function) functions; // by falling self time, then total time
    uint64_t run_ns;                       // exact, and what the shares are of
    uint64_t unsampled_ns;                 // the part of it that has no stack
};

void hot_init(struct hot *hot, const struct interval *interval, struct scope scope, bool folds);
void hot_deinit(struct hot *hot);
