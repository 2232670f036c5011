// SPDX-License-Identifier: GPL-2.0-or-later
// The stacks thread's handle on the kernel side: it delivers captures, the raw stacks of waits.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "bpf/contract/shared.h"

struct capture_source;
struct programs;
struct stack_hook;

// The capture lasts until it returns.
typedef void capture_handler(void *context, const struct capture *capture);

struct fetch_target {
    uint32_t slot;
    pid_t tid;
};

// For the collector, which owns the source. *out needs destroying even after a failure.
int capture_source_create(struct programs *programs, struct stack_hook *hook, bool has_tid_iterator,
                          struct capture_source **out);
void capture_source_destroy(struct capture_source *source);

// Readable when the kernel side asks for a drain.
int capture_source_fd(const struct capture_source *source);
// Takes at most one ring's worth, so that a storm cannot keep it from returning.
void capture_source_drain(struct capture_source *source, capture_handler *take, void *context);
// Over the budget, an exec does not send its command line.
void capture_source_set_quanta(struct capture_source *source, const uint64_t quanta_ns[PACES],
                               bool over_budget);
// The time that the hooks have spent on captures so far.
uint64_t capture_source_spent_ns(const struct capture_source *source);
// A hint: it can be wrong either way.
bool capture_source_watches_pid(const struct capture_source *source, pid_t pid);
// Has the process's captures take Python's frames too. False if this kernel cannot.
bool capture_source_add_python(struct capture_source *source, const struct python_process *process);
// Whether the thread has not run since the capture of its open wait.
bool capture_source_still_waits(const struct capture_source *source, const struct capture *capture);

// Takes the stacks of waits that are still open. thread_count, of the whole machine, decides
// between visiting each target and one pass over all.
void capture_source_fetch(struct capture_source *source, const struct fetch_target *targets,
                          size_t count, size_t thread_count, capture_handler *take, void *context);
// What such a fetch costs, in tasks passed over.
uint64_t capture_source_fetch_work(const struct capture_source *source, size_t count,
                                   size_t thread_count);
