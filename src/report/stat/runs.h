// SPDX-License-Identifier: GPL-2.0-or-later
// What `perftop stat` reports: the totals of one or more runs, with their mean and spread.
#pragma once

#include <stdio.h>

#include "base/mem.h"
#include "model/interval.h"

// Of the runs in which an amount was known. All zeros has none.
struct spread {
    uint64_t count;
    long double mean;
    long double squares; // the sum of the squared distances from the mean
};

// Ignores UNKNOWN.
void spread_add(struct spread *spread, uint64_t amount);
// UNKNOWN without a run.
uint64_t spread_mean(const struct spread *spread);
// The sample's standard deviation; NAN with fewer than two runs.
double spread_deviation(const struct spread *spread);

// All that was watched, or the part of it that was in one cgroup or below.
struct stat_row {
    const char *name;                 // the cgroup as typed, borrowed; NULL for the whole
    uint64_t cgroup_id;               // when the first run began
    const struct text *path;          // finds a group that is made again; may be NULL
    struct usage sum;                 // of all runs
    uint64_t reason_ns[REASON_COUNT]; // of all runs
    struct spread run_ns;
    struct spread queued_ns;
    struct spread blocked_ns;
    struct spread switches;
    struct spread counts[MAX_EVENTS];
};

// All zeros is empty, and has no cgroups.
struct stat_summary {
    const struct interval *last; // the latest run, which has the names of events and regions
    struct spread elapsed_ns;    // its count is the number of runs
    uint64_t elapsed_sum_ns;
    struct stat_row whole;
    VECTOR(struct stat_row) cgroups;
    VECTOR(struct region) regions; // summed over all runs, without their threads
    struct losses lost;
};

void stat_add_cgroup(struct stat_summary *summary, const char *name, uint64_t id, const char *path);
void stat_add_run(struct stat_summary *summary, const struct interval *total, uint64_t elapsed_ns);
void stat_deinit(struct stat_summary *summary);

// The rest need at least one run.

// An interval of only the regions, borrowed from the summary. Several runs have no threads in
// common, so they list none.
struct interval stat_regions(const struct stat_summary *summary);
// The caller checks the stream.
void stat_write_text(FILE *out, const struct stat_summary *summary, const char *subject);
void stat_write_separated(FILE *out, const struct stat_summary *summary, const char *separator);
void stat_write_json(FILE *out, const struct stat_summary *summary);
