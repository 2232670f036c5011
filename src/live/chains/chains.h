// SPDX-License-Identifier: GPL-2.0-or-later
// Follows each stalled wait from one other side to the next, and gives an interval its chains and
// its longest stalls. For the totals thread.
//
// It also corrects two verdicts. A wait that may be for a reply is a stall if the other side
// is seen to be held up by the request, and so is each wait of a deadlock between processes.
#pragma once

#include "live/chains/open_waits.h"
#include "live/chains/stall_finder.h"
#include "live/stacks/stacks_thread.h"
#include "live/threads/changed_verdicts.h"
#include "model/chain_set.h"

// All zeros is ready for use.
struct chains {
    struct open_waits open_waits;
    struct chain_set set;
    struct stall_finder stalls;
    struct flush_request wanted; // what the last round lacked
    struct changed_verdicts changed;
    VECTOR(struct deadlock) deadlocks;
    struct arena arena;       // for those
    struct table cycles;      // that were met in this refresh
    struct table last_cycles; // and in the one before
};

struct chains_input {
    struct thread_table *thread_table;
    const struct census *census; // may be NULL
    uint64_t cut_ns;
    uint64_t session_start_ns;
};

void chains_deinit(struct chains *chains);

// Takes back the verdicts that the last round changed. Call it before each round, and before the
// locks' holders are found for that.
void chains_restore_verdicts(struct chains *chains, const struct thread_table *thread_table);
// One round. Each replaces the one before. True if more stacks would tell more.
bool chains_follow(struct chains *chains, const struct chains_input *input);
// Moves those, and its need for a census, into a request.
void chains_request(struct chains *chains, struct flush_request *flush);
// After the last round. The interval borrows from the chains until the next one.
void chains_finish(struct chains *chains, const struct chains_input *input,
                   struct interval *interval);
