// SPDX-License-Identifier: GPL-2.0-or-later
// Shares each thread's stalled and queued time among the chains that it waited on.
//
// The span's own chains cover the waits whose other side was found. Those of the rest are made
// here: to a preemptor, to a lock's holder, or else of the wait alone, which is then its own root.
#pragma once

#include "analysis/other_sides.h"
#include "base/mem.h"

struct stall_share {
    uint32_t link; // the index of the thread's own
    uint64_t ns;
    uint64_t thread_ns; // of all of that thread's shares
    uint64_t life_ns;
};

// It borrows from the interval.
struct stall_shares {
    VECTOR(struct chain_link) links;   // the span's, and then those that were made
    VECTOR(struct stall_share) shares; // those of one thread stand together
};

void stall_shares_init(struct stall_shares *shares, const struct interval *interval);
void stall_shares_deinit(struct stall_shares *shares);
