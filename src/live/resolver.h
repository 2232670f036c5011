// SPDX-License-Identifier: GPL-2.0-or-later
// The thread that drains the stack ring, fetches open waits and keeps the budget.
//
// All that a target can hold up happens here, so the totals come on time even if the stacks do not.
// The functions are for the thread that keeps the totals.
#pragma once

#include "collect/collector.h"
#include "live/annotator.h"
#include "live/sampler.h"
#include "live/samples.h"
#include "live/sighting.h"

struct resolver;

// cpu_share is the part of one CPU that the whole process should keep to.
int resolver_create(struct collector *collector, double cpu_share, struct resolver **out,
                    struct error *error);
// False if the thread is stuck behind a target. It is then abandoned, and the collector with it.
bool resolver_destroy(struct resolver *resolver);
bool resolver_names_kernel(const struct resolver *resolver);
// The CPU time of perftop and of its helper process.
uint64_t resolver_self_cpu_ns(const struct resolver *resolver);
// Any thread may ask it.
struct annotator *resolver_annotator(const struct resolver *resolver);

// Takes the sampler over, in place of any other. NULL ends sampling.
void resolver_set_sampler(struct resolver *resolver, struct sampler *sampler);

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
void resolver_flush(struct resolver *resolver, struct flush_request *request);
// Waits for the last flush until the deadline; with 0, for as long as the thread makes progress.
void resolver_await(struct resolver *resolver, uint64_t deadline_ns);

struct harvest {
    VECTOR(struct sighting) sightings;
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
void resolver_harvest(struct resolver *resolver, struct harvest *harvest);
