// SPDX-License-Identifier: GPL-2.0-or-later
// The stacks thread: it drains captures and samples, fetches open waits and keeps the CPU budget.
//
// All that a target can hold up happens on it, so the totals come on time even if stacks do not.
// The functions are for the totals thread, unless they say otherwise.
#pragma once

#include "live/stacks/stacks_messages.h"

struct stacks_thread;

// cpu_share is the part of one CPU that the whole process should keep to.
int stacks_thread_create(struct capture_source *captures, FILE *diagnostics, double cpu_share,
                         struct stacks_thread **out, struct error *error);
// False if the thread is stuck behind a target. It is then abandoned, and still uses `captures`.
bool stacks_thread_destroy(struct stacks_thread *stacks);
bool stacks_thread_names_kernel(const struct stacks_thread *stacks);
// The CPU time of perftop and of its helper process.
uint64_t stacks_thread_self_cpu_ns(const struct stacks_thread *stacks);

// Takes the sampler over, in place of any other. NULL ends sampling.
void stacks_thread_set_sampler(struct stacks_thread *stacks, struct sampler *sampler);

// Asks for all that has been captured so far, and for the open waits. Takes the vectors over.
void stacks_thread_flush(struct stacks_thread *stacks, struct flush_request *request);
// Waits for the last flush until the deadline; with 0, for as long as the thread makes progress.
// False if it has not finished.
bool stacks_thread_await(struct stacks_thread *stacks, uint64_t deadline_ns);

// Appends the waits and samples that are ready, and replaces the rest.
void stacks_thread_take_results(struct stacks_thread *stacks, struct stacks_results *results);
void stacks_results_deinit(struct stacks_results *results);

// For one other thread. The function's latest annotation, which is renewed at each flush until
// another function is named, or NULL is. It waits only when the function changes, and returns NULL
// if there is no annotation yet. The caller owns the reference. `pid`, if not 0, decides among
// functions of one name.
const struct annotation *stacks_thread_annotate(struct stacks_thread *stacks, const char *function,
                                                pid_t pid, uint64_t patience_ns);
// Call it at most once, before the first cut. It borrows the rules.
void stacks_thread_set_user_rules(struct stacks_thread *stacks, struct user_rules rules);
