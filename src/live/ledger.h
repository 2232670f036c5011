// SPDX-License-Identifier: GPL-2.0-or-later
// Explains one thread's off-CPU time with the stacks that were taken for it.
//
// The totals are exact, and the ledger only divides them: long waits by their own lengths, short
// ones in proportion to their samples, and the rest without a stack.
#pragma once

#include "base/mem.h"
#include "bpf/shared.h"
#include "model/interval.h"

// A capture whose stack has been named. It owns a reference to its cause.
struct sighting {
    struct kept_wait wait;
    uint32_t generation;
    bool open;          // taken while the wait went on, so only its start is known
    struct cause cause; // of its blocked part
};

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
    // The latest wait whose stack became known while it was open. `cause` is empty once it ends.
    struct {
        uint64_t start_ns;
        uint64_t credited_until_ns;
        struct cause cause;
    } open;
    uint64_t owed_ns[2];    // by kind: short waits that were reported before any sample came
    uint64_t stay_since_ns; // how far back a late stack may reach
    uint64_t stay_until_ns;
    uint64_t stay_cgroup_id;
};

struct wait_list {
    VECTOR(struct wait) waits;
    uint32_t open_wait; // as in struct thread
};

void ledger_deinit(struct ledger *ledger);
// Takes over the sighting's reference.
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
