// SPDX-License-Identifier: GPL-2.0-or-later
// Turns captures into resolved waits: unwinds each at once, and names it when its symbols are
// loaded. For the stacks thread.
#pragma once

#include "bpf/contract/sampling.h"
#include "collect/capture_source.h"
#include "live/maps/mappings.h"
#include "live/sampling/sample_list.h"
#include "live/stacks/command_lines.h"
#include "live/stacks/goroutine_counter.h"
#include "live/stacks/ip_histogram.h"
#include "live/stacks/runtime_frames.h"
#include "live/stacks/wait_details.h"
#include "perf/sample_event.h"

// An open wait whose stack went out cut or with offsets, for a reason that may pass.
struct provisional_wait {
    struct fetch_target target;
    uint64_t start_ns;
};

struct symbolizer {
    const struct capture_source *captures;
    struct symbols *symbols;
    struct mappings *mappings;
    struct kernel_stacks kernel;
    struct wait_details details;
    struct command_lines command_lines;
    struct runtime_frames runtimes;
    struct goroutine_counter goroutines;
    // Open waits that were copied before the kernel side knew their runtime. While may_refetch is
    // set they are only listed here, to be fetched again.
    VECTOR(struct fetch_target) early_waits;
    bool may_refetch;
    struct ip_histogram histogram;
    struct stack_pool stacks;
    size_t kept_after_sweep;
    uint64_t late_stacks;
    uint64_t unsymbolized_stacks; // that could not wait for a symbol table
    struct table wakers; // by the slot of the thread that they woke, until its own capture comes
    struct table provisional_waits; // by slot
    VECTOR(struct unnamed) unnamed;
    VECTOR(struct resolved_wait) named; // for the caller to take
    struct sample_list samples;         // likewise
};

int symbolizer_init(struct symbolizer *symbolizer, struct capture_source *captures,
                    FILE *diagnostics, struct error *error);
void symbolizer_deinit(struct symbolizer *symbolizer);
void symbolizer_take(struct symbolizer *symbolizer, const struct capture *capture);
void symbolizer_take_sample(struct symbolizer *symbolizer, const struct record *record,
                            enum call_graph graph, const struct sample_supplement *supplement);
// Names what was waiting for symbols. Returns whether any still is.
bool symbolizer_retry(struct symbolizer *symbolizer);
void symbolizer_forget_provisional(struct symbolizer *symbolizer, uint32_t slot);
// Keeps the caches within their bounds.
void symbolizer_trim(struct symbolizer *symbolizer);
