// SPDX-License-Identifier: GPL-2.0-or-later
// Sampling as the thread that keeps the totals sees it: who is sampled, and whose each sample is.
#pragma once

#include "live/stacks/stacks_thread.h"
#include "live/threads/thread_table.h"

#define SAMPLED_MAX_NOTES 2

// All zeros is sampling that is off.
struct sampled {
    const struct text *note; // NULL while it is off
    struct sample_choice choice;
    uint64_t since_ns;  // the start of the first interval that it covers; 0 until that ends
    uint64_t throttles; // at the last refresh
};

void sampled_deinit(struct sampled *sampled);
// Between intervals. sampler is NULL to turn it off.
void sampled_switch(struct sampled *sampled, struct thread_table *thread_table,
                    const struct sampler *sampler);
// After roster_update(): moves the samples up to the cut into their threads' ledgers. Returns how
// many came too late for their threads.
uint64_t sampled_hand_out(struct sampled *sampled, struct thread_table *thread_table,
                          struct sample_list *samples, uint64_t cut_ns);
// Returns how many it wrote. They are borrowed.
size_t sampled_notes(struct sampled *sampled, struct thread_table *thread_table,
                     const struct sampler_losses *losses, const struct text **out);
