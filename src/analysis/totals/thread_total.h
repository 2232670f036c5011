// SPDX-License-Identifier: GPL-2.0-or-later
// The running sums of one thread of a total. All zeros is empty.
//
// It holds its own references to texts and stacks.
#pragma once

#include "analysis/totals/wait_total.h"

// A detail is a peer, or a wait with a stack or an object. Past this many in one thread,
// the shorter half is folded.
#define THREAD_TOTAL_MAX_DETAILS 8192
// Folded peers share one entry for each role, with this serial and no ids.
#define THREAD_TOTAL_OTHER_PEERS_SERIAL UINT64_MAX

// For how many of a thread's first waits the sum is remembered.
#define THREAD_TOTAL_RECENT_WAITS 8

struct thread_total {
    struct thread latest;           // without its amounts
    struct wait_total *open;        // in `waits`; NULL for none
    const struct stack *open_stack; // equal to that one's
    uint64_t slept_ns;              // more time in the open wait, which is not yet in the sums
    pid_t holder; // of the open wait; the sums have none, or each holder would split one
    struct table waits;
    // A thread tends to repeat its waits in the same order, so these spare most look-ups.
    struct wait_total *recent[THREAD_TOTAL_RECENT_WAITS];
    VECTOR(struct peer) peers; // side by side, as they are many and short-lived
    struct table peer_index;   // of the first so many of them, filled when needed
    struct table stays;
    struct stay *recent_stay;
    struct latency *latency;
    size_t detail_count;
    size_t place_count; // of its waits
    bool lacks_room;    // for more places; its owner sets this
    bool overflowed;    // some details were folded
};

void thread_total_deinit(struct thread_total *sums);
void thread_total_add(struct thread_total *sums, const struct thread *thread);
// Its arrays come from the arena, and its texts and stacks are borrowed from the sums.
void thread_total_read(struct thread_total *sums, struct arena *arena, struct thread *out);

// How many details have each length, to within 2%. All zeros is empty.
struct length_counts {
    size_t count;
    uint32_t buckets[64 * 64];
};

// These two leave out the open wait, which is still growing.
void thread_total_count_details(const struct thread_total *sums, struct length_counts *lengths);
// Folds the details of at most that length, and keeps their time. A wait loses its object,
// or else its stack.
void thread_total_fold_details(struct thread_total *sums, uint64_t longest_ns);
// A length that at least half of the details do not exceed.
uint64_t length_counts_median_ns(const struct length_counts *lengths);

// Moves time between cgroups. `successors` maps each id that goes to the struct cgroup that takes
// its time.
void thread_total_move_cgroups(struct thread_total *sums, const struct table *successors);
