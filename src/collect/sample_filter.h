// SPDX-License-Identifier: GPL-2.0-or-later
// The BPF program that keeps only the samples of watched threads, and supplements them.
// Any thread may create one; one at a time uses it.
#pragma once

#include "bpf/contract/sampling.h"
#include "collect/collector.h"

struct sample_filter;

int sample_filter_create(struct collector *collector, const struct sample_scope *scope, uint32_t hz,
                         struct sample_filter **out, struct error *error);
void sample_filter_destroy(struct sample_filter *filter);
// The program's descriptor.
int sample_filter_fd(const struct sample_filter *filter);
// Call it before each batch of samples.
void sample_filter_drain(struct sample_filter *filter);
// What was copied at a sample, or NULL. Borrowed until the next drain. A thread's samples
// must be asked for in order.
const struct sample_supplement *sample_filter_supplement(struct sample_filter *filter, pid_t tid,
                                                         uint64_t time_ns);
