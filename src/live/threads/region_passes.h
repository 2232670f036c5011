// SPDX-License-Identifier: GPL-2.0-or-later
// The regions of a live run: places their probes, and turns the probes' records into an interval's
// regions. For the totals thread. NULL stands for a run without any, and every function accepts it.
#pragma once

#include "collect/collector.h"
#include "live/threads/live_filter.h"

struct region_passes;

struct region_passes_options {
    struct collector *collector;
    const char *const *specs; // as typed
    size_t count;
    bool is_filtered;  // by a filter alone, so the watched processes already exist
    FILE *diagnostics; // may be NULL
};

// The filter must be in force. *out stays NULL if the options name no region.
int region_passes_create(const struct region_passes_options *options,
                         struct thread_table *thread_table, const struct live_filter *live_filter,
                         struct region_passes **out, struct error *error);
void region_passes_destroy(struct region_passes *regions);
// What the user should know, a line each. More may come with each interval.
#define REGION_NOTE_START "region" // of every note below
size_t region_passes_note_count(const struct region_passes *regions);
const struct text *region_passes_note(const struct region_passes *regions, size_t index);

// Moves the probes, if they were confined to the processes of an earlier filter.
int region_passes_follow_filter(struct region_passes *regions,
                                const struct live_filter *live_filter, struct error *error);
// Call it just before each of the collector's cuts, so that the thread table knows every thread
// that passed.
void region_passes_cut(struct region_passes *regions);
// Call it after thread_table_update(). The interval borrows texts until it is sealed.
void region_passes_take(struct region_passes *regions, struct interval *interval);
