// SPDX-License-Identifier: GPL-2.0-or-later
// What makes intervals as time passes: the live machine, or a test's fake.
//
// An implementation embeds struct producer as its first member. Only the run loop's thread uses it.
#pragma once

#include "base/error.h"
#include "model/annotation.h"
#include "model/filter.h"
#include "model/interval.h"

enum producer_event {
    PRODUCER_NOTHING,
    PRODUCER_INTERVAL,
    PRODUCER_COMPLETED, // an interval, and the answer to PRODUCER_COMPLETE
    PRODUCER_LAST,      // the last interval: at a limit, or after PRODUCER_FINISH
};

enum producer_action {
    PRODUCER_COMPLETE, // end the current interval now, with the stacks of all open waits
    PRODUCER_FINISH,   // the same, and then stop
    PRODUCER_SET_FILTER,
    PRODUCER_SET_SAMPLING,
    PRODUCER_SET_DELAY,
    PRODUCER_SET_FOCUS,
    PRODUCER_ANNOTATE, // also answered after the last interval
};

// What it points to is borrowed until the request returns.
struct producer_request {
    enum producer_action action;
    union {
        const struct filter *filter;
        struct {
            uint32_t hz; // 0 ends sampling
            // These intersect, and all zeros is all that is watched.
            uint64_t cgroup_id;
            pid_t pid;
            pid_t tid;
        } sampling;
        uint64_t delay_ns;
        struct {
            uint64_t focus_serial; // the process whose stacks are fetched first; 0 for none
            bool shows_groups;
        };
        struct {
            const char *function; // kept up to date until another is named, or NULL is
            pid_t pid;            // if not 0, it decides among functions of one name
            uint64_t patience_ns;
            const struct annotation **out; // a reference, or NULL if it is not ready in time
        } annotate;
    };
};

struct producer;

struct producer_ops {
    // What is unavailable, a line each; NULL past the last. Intervals repeat them.
    const char *(*note)(const struct producer *producer, size_t index);
    // An enum producer_event or a negative errno; never blocks. The caller owns *out.
    int (*next)(struct producer *producer, const struct interval **out, struct error *error);
    // On an error nothing changes.
    int (*request)(struct producer *producer, const struct producer_request *request,
                   struct error *error);
    void (*destroy)(struct producer *producer);
};

struct producer {
    const struct producer_ops *ops;
    const struct session *session;
    int fd; // readable whenever next() has something to return
};
