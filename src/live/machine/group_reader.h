// SPDX-License-Identifier: GPL-2.0-or-later
// Reads the use, the limits and the names of an interval's cgroups. For any one thread.
#pragma once

#include "base/table.h"
#include "model/interval.h"

// All zeros is ready for use.
struct group_reader {
    bool has_looked;
    int top;        // of cgroup2; may be -1
    char *top_path; // which group that is
    char *v1_tops[V1_HIERARCHIES];
    struct table names;       // by the hash of a path
    struct table memberships; // of the last interval's processes in v1, by serial
    struct text_pool texts;
};

void group_reader_deinit(struct group_reader *reader);
// For an unsealed interval that has its cgroups and processes. It borrows until the next call.
void group_reader_fill(struct group_reader *reader, struct interval *interval);
