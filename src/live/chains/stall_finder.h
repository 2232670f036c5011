// SPDX-License-Identifier: GPL-2.0-or-later
// Picks an interval's longest single stalls. For the totals thread.
#pragma once

#include "live/chains/episodes.h"
#include "model/stalls.h"

// Of one interval. The open ones count apart, so that a hang does not hide what comes later.
#define MAX_ENDED_STALLS 96
#define MAX_OPEN_STALLS 64

struct found_stall {
    struct stall stall;    // with its references; its times are on the monotonic clock
    uint64_t key;          // of its root or resource
    uint64_t explained_ns; // by how much the culprit's time outweighs any other's
};

// All zeros is ready for use.
struct stall_finder {
    VECTOR(struct found_stall) found;
    VECTOR(struct found_stall) last; // of the interval before
    struct table open_by_key;        // struct open_tally
    uint64_t floor_ns;               // of those that have ended
};

void stall_finder_deinit(struct stall_finder *finder);
// Forgets the last round's.
void stall_finder_begin_round(struct stall_finder *finder);

// Without a stack or an object of its own.
struct chain_link link_of_thread(const struct tracked_thread *thread);
// Whether the blocked episode could be among the longest. `root` is the thread that its chain ends
// at, or NULL.
bool stall_finder_wants(struct stall_finder *finder, const struct episode *episode,
                        const struct tracked_thread *root);
// Straight after that was true. The stall has its links, and gets its times.
void stall_finder_add(struct stall_finder *finder, const struct episode *episode,
                      struct stall stall);
// After the last round. Adds the waits for a CPU, and gives the interval its stalls, which it
// borrows until the next round.
void stall_finder_finish(struct stall_finder *finder, const struct thread_table *table,
                         uint64_t session_start_ns, struct interval *interval);
