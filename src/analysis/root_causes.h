// SPDX-License-Identifier: GPL-2.0-or-later
// The causes of a span's stalls: chains grouped by their root, and ranked by the time behind it.
#pragma once

#include "analysis/stall_shares.h"

#define MAX_ROOT_CAUSES 100

enum root_kind {
    ROOT_THREAD,   // what one thread does, or several alike
    ROOT_RESOURCE, // a limit, a mount, memory, or a peer that is not on this machine
    ROOT_CYCLE,
};

struct victim {
    const struct chain_link *link; // its heaviest
    uint64_t ns;
};

// Its links are those of struct root_causes.
struct root_cause {
    enum root_kind kind;
    uint64_t key; // stays the same from span to span, as long as the root does
    const struct chain_link *root;
    const struct chain_link *waiter; // the heaviest that waits for the root itself; may be NULL
    const struct chain_link *chain;  // where the heaviest chain to `root` begins
    const struct deadlock *deadlock; // NULL unless the cycle is sure to be one
    const struct chain_link *oldest; // of the victims' open waits; may be NULL
    uint64_t stalled_ns;
    uint64_t life_ns;          // of the victims
    size_t root_process_count; // that do alike
    size_t process_count;      // of the victims
    struct victim *victims;    // one for each thread, heaviest first
    size_t victim_count;
    size_t held_up_count; // of those, the ones that are not roots too
    const struct stall_share **shares;
    size_t share_count;
};

// It borrows from the interval. All zeros is none.
struct root_causes {
    const struct interval *interval;
    struct stall_shares shares;
    VECTOR(struct root_cause) list; // worst first
    size_t unlisted_count;          // past MAX_ROOT_CAUSES
    size_t thread_count;            // that are victims of any
    size_t process_count;
    struct table by_root; // see root_causes_of()
    struct arena arena;
};

void root_causes_init(struct root_causes *causes, const struct interval *interval);
// Leaves none.
void root_causes_deinit(struct root_causes *causes);

// The worst cause in which that thread holds up another, or that process another process; NULL if
// there is none. `causes` may be NULL.
const struct root_cause *root_causes_of(const struct root_causes *causes, uint64_t serial);
