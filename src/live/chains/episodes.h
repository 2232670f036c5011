// SPDX-License-Identifier: GPL-2.0-or-later
// What each thread did, and when, within the interval that is being built. For the totals thread.
//
// All of it is borrowed from the thread table, and lasts until that gets another resolved wait.
#pragma once

#include "live/chains/open_waits.h"
#include "live/stacks/stacks_thread.h"

struct window {
    uint64_t from_ns;
    uint64_t to_ns;
};

static inline uint64_t window_ns(struct window window)
{
    return window.to_ns > window.from_ns ? window.to_ns - window.from_ns : 0;
}

static inline struct window window_overlap(struct window a, struct window b)
{
    return (struct window){MAX(a.from_ns, b.from_ns), MIN(a.to_ns, b.to_ns)};
}

// One wait of a thread, or a stretch in which it mostly ran.
struct episode {
    struct tracked_thread *thread;
    struct cause cause;   // as in struct chain_link
    struct window window; // the part that is of interest
    uint64_t began_ns;    // however long before that
    uint64_t weight_ns;   // its length, or for a sample all the short waits that it stands for
    const struct leads *leads;
    struct resolved_wait *ended; // NULL if it has not been seen to end
    bool is_open;                // at the cut
    bool is_stand_in;            // a wait of another time, since the thread's own had no stack
};

struct episode_list {
    struct episode *items; // in the order of time
    size_t count;
};

// Set the first group, and zero the rest.
struct episodes {
    const struct thread_table *table;
    const struct open_waits *open_waits;
    struct window interval;
    struct flush_request *wanted; // gets what would tell more

    struct table lists; // by thread
    struct arena arena;
};

void episodes_deinit(struct episodes *episodes);

// Its waits that have stacks. The open one of a thread that is not watched is asked for.
struct episode_list episodes_of(struct episodes *episodes, struct tracked_thread *thread);
// The wait that it is in at the cut; NULL if that is not known.
const struct episode *episodes_open(struct episodes *episodes, struct tracked_thread *thread);
// What it spent most of the window on.
struct episode episodes_dominant(struct episodes *episodes, struct tracked_thread *thread,
                                 struct window window);
// The thread as running in the window, at the best stack that is known.
struct episode episodes_running(struct episodes *episodes, struct tracked_thread *thread,
                                struct window window);

// False if that is not known.
bool episodes_never_blocked(struct episodes *episodes, struct tracked_thread *thread,
                            struct window window);

// The thread that ended the wait; NULL for an interrupt, or if it is unknown.
const struct resolved_peer *episode_waker(const struct episode *episode);

static inline bool episode_is_stall(const struct episode *episode)
{
    return episode->cause.kind == KIND_BLOCKED && episode->cause.reason && !episode->cause.idle;
}
