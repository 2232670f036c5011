// SPDX-License-Identifier: GPL-2.0-or-later
// Samples every CPU, and hands the samples out in order of time. Any thread may create a sampler;
// the stacks thread then takes it over.
#pragma once

#include "collect/sample_filter.h"
#include "perf/sample_event.h"

struct sampler;

struct sampler_options {
    uint32_t hz; // 0: no sampling
    enum call_graph graph;
    struct sample_scope scope;
    FILE *diagnostics; // may be NULL
};

struct sampler_losses {
    uint64_t samples;
    uint64_t throttles;
};

// It samples from now on.
int sampler_create(struct collector *collector, const struct sampler_options *options,
                   struct sampler **out, struct error *error);
// NULL is accepted.
void sampler_destroy(struct sampler *sampler);
const struct sampling_event *sampler_event(const struct sampler *sampler);
const struct sample_scope *sampler_scope(const struct sampler *sampler);
// Readable when a ring is filling up.
int sampler_fd(const struct sampler *sampler);
// Call it when CPUs have come or gone. A CPU that cannot be opened counts as a lost sample. After
// a transient error, a drain tries it again each second.
void sampler_reopen(struct sampler *sampler, struct sampler_losses *losses);

// The record lasts until it returns. `supplement` may be NULL.
typedef void sample_handler(void *context, const struct record *record, enum call_graph graph,
                            const struct sample_supplement *supplement);

// False if there can be no sample that old. It reads no ring.
bool sampler_is_due(const struct sampler *sampler, uint64_t until_ns);
// Takes the samples up to that time, at most a ring's worth from each CPU, and adds to the losses.
void sampler_drain(struct sampler *sampler, uint64_t until_ns, sample_handler *take, void *context,
                   struct sampler_losses *losses);
