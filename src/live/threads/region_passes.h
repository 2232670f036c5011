// SPDX-License-Identifier: GPL-2.0-or-later
// The regions of a live run: places their probes, and turns the probes' tallies into an interval's
// regions. NULL stands for a run without any, and every function accepts it.
#pragma once

#include "collect/collector.h"
#include "live/threads/live_filter.h"

struct regions;

struct regions_options {
    struct collector *collector;
    const char *const *specs; // as typed
    size_t count;
    bool is_filtered;  // by a filter alone, so the watched processes already exist
    FILE *diagnostics; // may be NULL
};

// The choice must be in force. *out stays NULL if the options name no region.
int regions_create(const struct regions_options *options, struct thread_table *thread_table,
                   const struct live_filter *live_filter, struct regions **out,
                   struct error *error);
void regions_destroy(struct regions *regions);
// What the user should know, a line each. More may come with each interval.
#define REGION_NOTE_START "region" // of every note below
size_t regions_note_count(const struct regions *regions);
const struct text *regions_note(const struct regions *regions, size_t index);

// Moves the probes, if they were confined to the processes of an earlier choice.
int regions_follow_live_filter(struct regions *regions, const struct live_filter *live_filter,
                               struct error *error);
// Due just before each of the collector's cuts, so that the roster knows every thread that passed.
void regions_cut(struct regions *regions);
// Due after roster_update(). The interval borrows texts until it is sealed.
void regions_take(struct regions *regions, struct interval *interval);
