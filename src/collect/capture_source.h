// SPDX-License-Identifier: GPL-2.0-or-later
// The stacks thread's source of captures, the raw stacks of waits.
//
// An implementation embeds struct capture_source as its first member.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "bpf/contract/shared.h"

struct capture_source;
struct census;

// The capture lasts until it returns.
typedef void capture_handler(void *context, const struct capture *capture);

struct fetch_target {
    uint32_t slot;
    pid_t tid;
};

// Of a source that has hooks in the kernel.
struct capture_hook_ops {
    // Over the budget, an exec does not send its command line.
    void (*set_quanta)(struct capture_source *source, const uint64_t quanta_ns[PACES],
                       bool over_budget);
    // The time that the hooks have spent on captures so far.
    uint64_t (*spent_ns)(const struct capture_source *source);
    // A hint: it can be wrong either way.
    bool (*watches_pid)(const struct capture_source *source, pid_t pid);
    // Has the process's captures take Python's frames too. False if this kernel cannot.
    bool (*add_python)(struct capture_source *source, const struct python_process *process);
    // Takes tens of milliseconds before the first census, and nothing after that.
    void (*prepare_census)(struct capture_source *source);
};

struct capture_source_ops {
    // Readable when it is time for a drain.
    int (*fd)(const struct capture_source *source);
    // Takes at most one ring's worth, so that a storm cannot keep it from returning.
    void (*drain)(struct capture_source *source, capture_handler *take, void *context);
    // Whether the thread has not run since the capture of its open wait.
    bool (*still_waits)(const struct capture_source *source, const struct capture *capture);
    // Takes the stacks of waits that are still open. thread_count, of the whole machine, decides
    // between visiting each target and one pass over all.
    void (*fetch)(struct capture_source *source, const struct fetch_target *targets, size_t count,
                  size_t thread_count, capture_handler *take, void *context);
    // What such a fetch costs, in tasks passed over.
    uint64_t (*fetch_work)(const struct capture_source *source, size_t count, size_t thread_count);
    // Adds to the census's owners, and returns its status.
    int (*list_owners)(struct capture_source *source, struct census *census);
    const struct capture_hook_ops *hooks; // NULL for a source without any
};

struct capture_source {
    const struct capture_source_ops *ops;
};
