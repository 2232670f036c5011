// SPDX-License-Identifier: GPL-2.0-or-later
// Which threads to watch. Kinds intersect; the values of one kind unite. All zeros matches all.
#pragma once

#include "base/error.h"
#include "base/mem.h"
#include "model/interval.h"

#define FILTER_MAX_VALUES 1024 // of each kind

struct filter {
    VECTOR(pid_t) pids;
    VECTOR(char *) names; // of processes, which unite with the pids
    VECTOR(pid_t) tids;
    bool children;          // pids include their descendants
    VECTOR(char *) cgroups; // as typed: each source resolves them in its own way
    char *user;             // a name or a number, as typed
};

void filter_deinit(struct filter *filter);
void filter_copy(struct filter *to, const struct filter *from);
bool filter_is_empty(const struct filter *filter);
// Such as "pid 12,34, cgroup /shop"; NULL for an empty filter. The caller owns the reference.
const struct text *filter_describe(const struct filter *filter);

static inline bool filter_has_processes(const struct filter *filter)
{
    return filter->pids.count || filter->names.count;
}

// As pgrep -x matches: the kernel keeps only the start of a long name.
bool filter_name_matches(const char *name, const struct text *comm);
