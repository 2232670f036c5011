// SPDX-License-Identifier: GPL-2.0-or-later
// Explains one thread's time with the stacks that were taken for it.
//
// The totals are exact, and the ledger only divides them: long waits by their own lengths, short
// ones and run time in proportion to their samples, and the rest without a stack.
#pragma once

#include "base/mem.h"
#include "live/samples.h"
#include "live/sighting.h"

// A watched stretch of one interval that the thread spent in one cgroup.
struct segment {
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t cgroup_id;
    uint64_t short_ns[2]; // by kind: the whole lengths of the short waits that ended in it
    struct usage usage;
};

// All zeros is a new ledger.
struct ledger {
    VECTOR(struct sighting) sightings;
    // The latest wait whose stack became known while it was open. Its causes go when it ends.
    struct {
        uint64_t start_ns;
        uint64_t credited_until_ns;
        struct cause causes[2];
    } open;
    uint64_t owed_ns[KIND_COUNT]; // short waits and run time, reported before any sample came
    uint64_t stay_since_ns;       // how far back a late stack may reach
    uint64_t stay_until_ns;
    uint64_t stay_cgroup_id;
    struct sample_list samples; // up to the cut
    bool is_sampled;            // if not, its run time gets no stacks, and none is owed
};

struct wait_list {
    VECTOR(struct wait) waits;
    VECTOR(struct peer) peers;
    uint32_t open_wait; // as in struct thread
};

void ledger_deinit(struct ledger *ledger);
// Takes the sighting over.
void ledger_add(struct ledger *ledger, const struct sighting *sighting);
// Whether it has the stack of the wait that the thread is in.
bool ledger_knows_open_wait(const struct ledger *ledger, const struct thread_state *state);

// Ends an interval: `state` is the thread's at cut_ns. Replaces the contents of `out`, whose causes
// are borrowed until ledger_tidy().
void ledger_close(struct ledger *ledger, struct segment *segments, size_t segment_count,
                  const struct thread_state *state, uint64_t cut_ns, struct wait_list *out);
// The same for a thread that was blocked in one cgroup from from_ns to cut_ns, with no sighting.
struct wait ledger_close_dormant(struct ledger *ledger, uint64_t cgroup_id, uint64_t from_ns,
                                 uint64_t cut_ns);
// Drops what the interval that ended at cut_ns has used up.
void ledger_tidy(struct ledger *ledger, const struct thread_state *state, uint64_t cut_ns);
