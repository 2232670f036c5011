// SPDX-License-Identifier: GPL-2.0-or-later
// Which part of a source is on the screen: the newest interval, an earlier one, or the total.
#pragma once

#include "model/filter.h"
#include "model/source.h"
#include "ui/scene.h"

struct playback {
    struct source visible; // the source, within its range and through the filter
    struct source *source;
    struct source_range range; // of a snapshot; a live history's own range moves
    struct selection *selection;

    const struct interval *shown; // NULL while the source is empty
    struct position position;
    uint64_t index;

    uint64_t total_from; // a live total starts where the filter last changed
    const struct text *filter;
    struct total *running; // a live total, kept up only while it is asked for
};

// Follows the newest interval.
void playback_init_live(struct playback *playback, struct source *history, uint64_t delay_ns);
// Starts paused on the total; call playback_set_filter() to load it.
void playback_init_file(struct playback *playback, struct source *source, struct source_range range,
                        const char *name, uint64_t delay_ns);
void playback_deinit(struct playback *playback);

// On an error, these leave what is shown as it was.

// The live history has just got this interval.
void playback_arrived(struct playback *playback, const struct interval *interval);
// An interval back (-1) or forward (1). It pauses, but past the newest it follows the machine
// again.
int playback_step(struct playback *playback, int direction, struct error *error);
int playback_toggle_pause(struct playback *playback, struct error *error);
int playback_toggle_total(struct playback *playback, struct error *error);
// Moves a snapshot that is playing on by one interval, and pauses at its end.
int playback_advance(struct playback *playback, struct error *error);
// For a snapshot.
int playback_set_filter(struct playback *playback, const struct filter *filter,
                        struct error *error);
