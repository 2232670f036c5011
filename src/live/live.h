// SPDX-License-Identifier: GPL-2.0-or-later
// The live machine as a stream of intervals.
//
// Collection runs on threads of its own, which block every signal. One thread of the caller's uses
// the functions below, and none of them but live_create() and live_destroy() waits for long.
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "live/sampling/sampler.h"
#include "live/stacks/annotation_request.h"
#include "model/filter.h"
#include "model/interval.h"
#include "perf/event.h"

struct live;

struct live_options {
    const struct event_list *events; // NULL: the default for this machine
    const struct filter *filter;     // never NULL
    const char *const *regions;      // specs, as typed
    size_t region_count;
    // A child that has not yet called exec. Only it and its descendants are watched, from that exec
    // on; the CPUs' rows include the moment before it. 0 for none.
    pid_t command_pid;
    uint64_t delay_ns;
    uint64_t first_delay_ns; // the first interval's length; 0 for delay_ns
    uint64_t iterations;     // 0: no limit
    uint64_t duration_ns;    // 0: no limit
    // A screen wants its intervals on time, and takes late stacks in a later one.
    bool interactive;
    double cpu_share; // of one CPU, that perftop keeps to by taking fewer stacks; 0 for the default
    bool interrupt_isolated; // read the counters of isolated CPUs at every refresh too
    uint32_t max_threads;    // 0: follow the machine
    struct sampler_options sampling;
    FILE *diagnostics; // for -v; may be NULL
};

// Loads and attaches everything, and checks that the filter names things that exist.
int live_create(const struct live_options *options, struct live **out, struct error *error);
// Time 0 is now: release the command after this.
int live_start(struct live *live, struct error *error);
void live_destroy(struct live *live);

// Valid after live_start().
const struct session *live_session(const struct live *live);
// What is unavailable or was reinterpreted, a line each; NULL past the last. Intervals repeat them.
const char *live_note(const struct live *live, size_t index);

// Readable whenever live_next() has something to return.
int live_fd(const struct live *live);

enum live_result {
    LIVE_NOTHING,
    LIVE_INTERVAL,
    LIVE_COMPLETED, // an interval, and the answer to live_complete()
    LIVE_LAST,      // the last interval: a limit, live_finish(), or the exit of all chosen pids
};

// An enum live_result or a negative errno; never blocks. The caller owns the reference in *out.
int live_next(struct live *live, const struct interval **out, struct error *error);

// Ends the current interval now, with the stacks of all waits that are still open.
void live_complete(struct live *live);
// The same, and then stops. The last interval always has those stacks.
void live_finish(struct live *live);
// Ends the current interval now, and follows the new filter from then on. On an error the old one
// stays. A command's restriction stays too.
int live_set_filter(struct live *live, const struct filter *filter, struct error *error);
// Ends the current interval now, and samples in this way from then on; not at all if its hz is 0.
// On an error nothing changes.
int live_set_sampling(struct live *live, const struct sampler_options *options,
                      struct error *error);
void live_set_delay(struct live *live, uint64_t delay_ns);
// The process on the screen, whose stacks are fetched first. 0 for none.
void live_set_focus(struct live *live, uint64_t process_serial);
// It answers until live_destroy(), also after the last interval.
struct annotator *live_annotator(const struct live *live);
