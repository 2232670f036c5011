// SPDX-License-Identifier: GPL-2.0-or-later
// The part of a total that is not about threads: times, losses, CPUs, notes, deadlocks and chains.
// All zeros is an empty sum. It holds its own references.
#pragma once

#include "base/mem.h"
#include "model/chain_set.h"
#include "model/goroutines.h"
#include "model/region_sums.h"
#include "model/stalls.h"

// Past these, the oldest are forgotten.
#define SPAN_TOTAL_MAX_NOTES 32
#define SPAN_TOTAL_MAX_DEADLOCKS 1024

struct cpu_sum {
    struct cpu cpu;
    struct usage usage;
    bool usage_unknown;
};

struct span_total {
    struct interval sum; // no arrays; its session is NULL until something is added
    VECTOR(struct cpu_sum) cpus;
    VECTOR(const struct text *) notes;
    VECTOR(struct deadlock) deadlocks;
    struct region_sum regions;
    struct chain_set chains;
    struct stall_list stalls;
    struct goroutine_list goroutines;  // of the last interval
    VECTOR(struct group_state) groups; // of the last that has any
};

void span_total_deinit(struct span_total *span);
void span_total_add(struct span_total *span, const struct interval *interval);
// Adds a line to the notes, unless they have it.
void span_total_note(struct span_total *span, const char *note);
// An unsealed interval without cgroups and processes, which borrows the sum's texts.
struct interval *span_total_read(const struct span_total *span);
