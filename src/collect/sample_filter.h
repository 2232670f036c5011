// SPDX-License-Identifier: GPL-2.0-or-later
// The BPF program that keeps only the samples of watched threads. Any thread may load one.
#pragma once

#include "bpf/contract/sampling.h"
#include "collect/collector.h"

// Returns the program's descriptor, which the caller owns, or a negative errno.
int sample_filter_load(struct collector *collector, const struct sample_scope *scope,
                       struct error *error);
