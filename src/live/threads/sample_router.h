// SPDX-License-Identifier: GPL-2.0-or-later
// Gives each CPU sample to the thread that it was taken of, and words the notes about sampling. For
// the totals thread.
#pragma once

#include "live/stacks/stacks_thread.h"
#include "live/threads/thread_table.h"

#define SAMPLE_ROUTER_MAX_NOTES 2

// All zeros is sampling that is off.
struct sample_router {
    const struct text *note; // NULL while it is off
    struct sample_scope scope;
    uint64_t since_ns;  // the start of the first interval that it covers; 0 until that ends
    uint64_t throttles; // at the last refresh
};

void sample_router_deinit(struct sample_router *router);
// Between intervals. sampler is NULL to turn it off.
void sample_router_switch(struct sample_router *router, struct thread_table *thread_table,
                          const struct sampler *sampler);
// After thread_table_update(): moves the samples up to the cut into their threads' attributions.
// Returns how many came too late for their threads.
uint64_t sample_router_hand_out(struct sample_router *router, struct thread_table *thread_table,
                                struct sample_list *samples, uint64_t cut_ns);
// Returns how many it wrote. They are borrowed.
size_t sample_router_notes(struct sample_router *router, struct thread_table *thread_table,
                           const struct sampler_losses *losses, const struct text **out);
