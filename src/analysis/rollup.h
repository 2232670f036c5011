// SPDX-License-Identifier: GPL-2.0-or-later
// Processes and cgroups as sums of their threads.
#pragma once

#include "model/interval.h"

// Deeper than the collector follows; it ends the walk in a file whose parents form a loop.
#define MAX_CGROUP_DEPTH 256

// A cause that names no cgroup was in the one where its thread ended the span.
static inline uint64_t cause_cgroup_id(const struct cause *cause, const struct thread *thread)
{
    return cause->cgroup_id ?: thread->cgroup_id;
}

void process_usage(const struct process *process, struct usage *out);

struct cgroup_sum {
    struct usage usage;
    size_t thread_count; // living at the end of the span
};

// One sum for each of interval->cgroups, subtree included. The caller frees the array.
struct cgroup_sum *cgroup_sums_create(const struct interval *interval);
// Whether `id` is `ancestor_id` or lies below it.
bool cgroup_is_within(const struct interval *interval, uint64_t id, uint64_t ancestor_id);
