// SPDX-License-Identifier: GPL-2.0-or-later
// The thread that drains the stack ring, fetches open waits and keeps the budget.
//
// All that a target can hold up happens here, so the totals come on time even if the stacks do not.
// The functions are for the thread that keeps the totals.
#pragma once

#include "collect/capture_source.h"
#include "live/sampling/sample_list.h"
#include "live/sampling/sampler.h"
#include "live/stacks/annotation_request.h"
#include "live/stacks/resolved_wait.h"

struct stacks_thread;

// cpu_share is the part of one CPU that the whole process should keep to.
int stacks_thread_create(struct capture_source *captures, FILE *diagnostics, double cpu_share,
                         struct stacks_thread **out, struct error *error);
// False if the thread is stuck behind a target. It is then abandoned, and the collector with it.
bool stacks_thread_destroy(struct stacks_thread *stacks_thread);
bool stacks_thread_names_kernel(const struct stacks_thread *stacks_thread);
// The CPU time of perftop and of its helper process.
uint64_t stacks_thread_self_cpu_ns(const struct stacks_thread *stacks_thread);
// Any thread may ask it.
struct annotator *stacks_thread_annotator(const struct stacks_thread *stacks_thread);

// Takes the sampler over, in place of any other. NULL ends sampling.
void stacks_thread_set_sampler(struct stacks_thread *stacks_thread, struct sampler *sampler);

struct wanted_stack {
    struct fetch_target target;
    uint64_t unknown_since_ns; // the wait's start, or when its lock's owner was last read
};

struct flush_request {
    VECTOR(struct wanted_stack) targets; // open waits, the most wanted first
    size_t thread_count;
    uint64_t interval_ns;
    uint64_t excluded_cpu_ns; // spent so far on the threads that the filter excludes
    bool unbudgeted;
    bool cpus_changed;
};

// Asks for all that has been captured so far, and for the open waits. Takes the targets over.
void stacks_thread_flush(struct stacks_thread *stacks_thread, struct flush_request *request);
// Waits for the last flush until the deadline; with 0, for as long as the thread makes progress.
void stacks_thread_await(struct stacks_thread *stacks_thread, uint64_t deadline_ns);

struct stack_results {
    VECTOR(struct resolved_wait) resolved_waits;
    struct sample_list samples;
    struct sampler_losses sampler_losses; // so far
    uint64_t late_stacks;                 // so far
    uint64_t lost_mappings;               // so far
    uint64_t unsymbolized_stacks;         // since the last harvest
    const struct text *files_note;        // what has not answered since then; a reference, or NULL
    uint64_t quantum_ns;
    bool over_budget;
};

// Appends the sightings that are ready, with their references.
void stacks_thread_take_results(struct stacks_thread *stacks_thread, struct stack_results *results);
