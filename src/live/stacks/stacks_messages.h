// SPDX-License-Identifier: GPL-2.0-or-later
// What the totals thread asks of the stacks thread, and what it gets back.
#pragma once

#include "collect/capture_source.h"
#include "live/sampling/sample_list.h"
#include "live/sampling/sampler.h"
#include "live/stacks/census_keeper.h"
#include "model/annotation.h"
#include "model/goroutines.h"
#include "verdicts/judgement.h"

struct wanted_stack {
    struct fetch_target target;
    uint64_t unknown_since_ns; // the wait's start, or when its lock's owner was last read
};

struct flush_request {
    VECTOR(struct wanted_stack) targets; // open waits, the most wanted first
    VECTOR(pid_t) active;                // the watched processes that have run
    size_t thread_count;
    uint64_t interval_ns;
    uint64_t excluded_cpu_ns; // spent so far on the threads that the filter excludes
    bool unbudgeted;
    bool cpus_changed;
    enum census_need census;
};

// All zeros is empty. It owns the references in it.
struct stacks_results {
    VECTOR(struct resolved_wait) resolved_waits;
    struct sample_list samples;
    // Since the results were last taken.
    uint64_t unsymbolized_stacks;
    const struct text *files_note; // which files have not answered; NULL if all have
    // As of now.
    struct {
        struct sampler_losses sampler_losses;
        uint64_t late_stacks;
        uint64_t lost_mappings;
        uint64_t quantum_ns;
        bool over_budget;
    } status;
    const struct text *current_files_note;
    const struct census *census;      // the latest; may be NULL
    const struct text *runtimes_note; // likewise
    struct goroutine_list goroutines;
};
