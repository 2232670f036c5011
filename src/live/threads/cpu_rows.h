// SPDX-License-Identifier: GPL-2.0-or-later
// Each online CPU's part of an interval. For the totals thread. All zeros is ready for use.
#pragma once

#include "base/small_file.h"
#include "collect/record_source.h"
#include "model/interval.h"
#include "perf/event.h"

struct cpu_rows {
    VECTOR(struct cpu_baseline) baselines; // by CPU number
    struct kept_file stat;
};

void cpu_rows_deinit(struct cpu_rows *rows);
// Fills the interval's CPUs up to the last cut; with a NULL interval, only takes the baselines.
void cpu_rows_take(struct cpu_rows *rows, struct record_source *records,
                   const struct event_list *events, uint64_t cut_ns, struct interval *interval);
