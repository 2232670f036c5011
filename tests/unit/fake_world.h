// SPDX-License-Identifier: GPL-2.0-or-later
// A seeded machine that yields one valid interval after another, shaped as live ones are.
#pragma once

#include "model/interval.h"

struct world_options {
    uint64_t seed;
    unsigned processes;
    unsigned threads; // in each
    // One thread in this many runs, with five waits, three peers and both histograms. The others
    // sleep on. Who is active drifts slowly.
    unsigned active_one_in;
    // Also everything rare: births, exits, moves, renames, late stacks, unknowns, deadlocks, notes
    // and chains.
    bool wild;
};

struct world;

struct world *world_create(const struct world_options *options);
void world_destroy(struct world *world);
const struct session *world_session(const struct world *world);
// The caller owns the reference.
const struct interval *world_next(struct world *world);
