// SPDX-License-Identifier: GPL-2.0-or-later
// Explains one thread's time with the stacks that were taken for it. For the totals thread.
//
// The kernel's totals are exact, and this only divides them: long waits by their own lengths, short
// ones and run time in proportion to their samples, routine ones by place, and the rest without a
// stack.
#pragma once

#include "base/mem.h"
#include "live/sampling/sample_list.h"
#include "live/stacks/resolved_wait.h"
#include "live/threads/routines.h"
#include "live/threads/wait_list.h"

// A watched stretch of one interval that the thread spent in one cgroup.
struct time_segment {
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t cgroup_id;
    uint64_t short_ns[2];   // by kind: the whole lengths of the short waits that ended in it
    uint64_t routine_ns[2]; // and of the routine ones
    struct usage usage;
};

// All zeros is ready for use.
struct attribution {
    VECTOR(struct resolved_wait) resolved_waits;
    // The latest wait whose stack became known while it was open. Its causes go when it ends.
    struct {
        uint64_t start_ns;
        uint64_t credited_until_ns;
        struct cause causes[2];
    } open;
    uint64_t gil_start_ns; // of the latest open wait in which it held Python's GIL
    // The latest open wait that was taken for a routine one, and reported up to then.
    uint64_t assumed_start_ns;
    uint64_t assumed_until_ns;
    struct routines *routines;    // NULL while it has none
    uint64_t owed_ns[KIND_COUNT]; // short waits and run time, reported before any sample came
    float stalled_share;          // of its recent samples of short blocked waits
    uint8_t recent_samples;
    uint64_t stay_since_ns; // how far back a late stack may reach
    uint64_t stay_until_ns;
    uint64_t stay_cgroup_id;
    struct sample_list samples; // up to the cut
    bool is_sampled;            // if not, its run time gets no stacks, and none is owed
};

void attribution_deinit(struct attribution *attribution);
// Takes the resolved wait over.
void attribution_add(struct attribution *attribution, const struct resolved_wait *resolved);
// Whether it has the stack of the wait that the thread is in.
bool attribution_knows_open_wait(const struct attribution *attribution,
                                 const struct thread_state *state);

// Ends an interval: `state` is the thread's at cut_ns. Replaces the contents of `out`, whose causes
// are borrowed until attribution_tidy().
void attribution_close(struct attribution *attribution, struct time_segment *segments,
                       size_t segment_count, const struct thread_state *state, uint64_t cut_ns,
                       struct wait_list *out);
// The same for a thread that was blocked in one cgroup from from_ns to cut_ns, with no resolved
// wait.
struct wait attribution_close_dormant(struct attribution *attribution, uint64_t cgroup_id,
                                      uint64_t from_ns, uint64_t cut_ns);
// Drops what the interval that ended at cut_ns has used up.
void attribution_tidy(struct attribution *attribution, const struct thread_state *state,
                      uint64_t cut_ns);

// The blocked cause of the wait that the thread is in; NULL while that has no stack.
const struct cause *attribution_open_cause(const struct attribution *attribution,
                                           const struct thread_state *state);
// Changes that cause, from this interval on.
void attribution_rejudge_open(struct attribution *attribution, const struct thread_state *state,
                              enum verdict verdict, enum detail detail);
// Those of both parts of the open wait, by kind; NULL if they are unknown.
const struct cause *attribution_open_causes(const struct attribution *attribution,
                                            const struct thread_state *state);
