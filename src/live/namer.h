// SPDX-License-Identifier: GPL-2.0-or-later
// Turns captures into sightings: unwinds each at once, and names it when its symbols are loaded.
//
// Only the resolver's thread uses it.
#pragma once

#include "collect/collector.h"
#include "live/explain.h"
#include "live/hits.h"
#include "live/mappings.h"
#include "live/samples.h"
#include "perf/sampling.h"

// An open wait whose stack went out cut or with offsets, for a reason that may pass.
struct provisional_wait {
    struct fetch_target target;
    uint64_t start_ns;
};

struct namer {
    struct collector *collector;
    struct symbols *symbols;
    struct mappings *mappings;
    struct kernel_stacks kernel;
    struct explainer explainer;
    struct hits hits;
    struct stack_pool stacks;
    size_t kept_after_sweep;
    uint64_t late_stacks;
    uint64_t unsymbolized_stacks; // that could not wait for a symbol table
    bool thrifty;        // open a file only when a stack needs it, though it may be gone by then
    struct table wakers; // by the slot of the thread that they woke, until its own capture comes
    struct table provisional_waits; // by slot
    VECTOR(struct unnamed) unnamed;
    VECTOR(struct sighting) named; // for the caller to take
    struct sample_list samples;    // likewise
};

int namer_init(struct namer *namer, struct collector *collector, struct error *error);
void namer_deinit(struct namer *namer);
void namer_take(struct namer *namer, const struct capture *capture);
void namer_take_sample(struct namer *namer, const struct record *record, enum call_graph graph);
// Names what was waiting for symbols. Returns whether any still is.
bool namer_retry(struct namer *namer);
void namer_forget_provisional(struct namer *namer, uint32_t slot);
// Keeps the caches within their bounds.
void namer_trim(struct namer *namer);
