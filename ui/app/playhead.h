// SPDX-License-Identifier: GPL-2.0-or-later
// Which part of a source is on the screen: the newest interval, an earlier one, or the total.
#pragma once

#include "model/filter.h"
#include "model/source.h"
#include "ui/views/scene.h"

struct playhead {
    struct source visible; // what is saved: the source, within its range and under the filter
    struct source *source;
    struct source_range range; // of a snapshot; a live history's own range moves
    struct selection *selection;

    const struct interval *shown; // NULL while the source is empty
    struct position position;
    uint64_t index;

    uint64_t total_from; // a live total starts where the filter last changed
    const struct text *filter;
    struct total *running; // a total that grows, kept up only while it is asked for
    bool total_has_grown;  // past the one that is shown
};

// Follows the newest interval.
void playhead_init_live(struct playhead *playhead, struct source *history, uint64_t delay_ns);
// Starts paused on the total; call playhead_set_filter() to load it.
void playhead_init_file(struct playhead *playhead, struct source *source, struct source_range range,
                        const char *name, uint64_t delay_ns);
void playhead_deinit(struct playhead *playhead);

// On an error, these leave what is shown as it was.

// The live history has just got this interval. A large total waits for playhead_renew_total().
void playhead_arrived(struct playhead *playhead, const struct interval *interval);
// An interval back (-1) or forward (1). It pauses, but past the newest it follows the machine
// again.
int playhead_step(struct playhead *playhead, int direction, struct error *error);
// That interval, or the nearest that there is. It pauses.
int playhead_seek(struct playhead *playhead, uint64_t index, struct error *error);
// As playhead_step(), by a tenth of all the intervals.
int playhead_leap(struct playhead *playhead, int direction, struct error *error);
// The last interval, and then each that comes if more can.
int playhead_follow(struct playhead *playhead, struct error *error);
// A snapshot has been read again. Its total, or its last interval if that is playing, keeps up.
int playhead_grown(struct playhead *playhead, struct source_range range, bool growing,
                   struct error *error);
// Shows what the total has grown by, unless the machine is paused. False if nothing changed.
bool playhead_renew_total(struct playhead *playhead);
int playhead_toggle_pause(struct playhead *playhead, struct error *error);
int playhead_toggle_total(struct playhead *playhead, struct error *error);
// Moves a snapshot that is playing on by one interval, and pauses at its end if that is final.
int playhead_advance(struct playhead *playhead, struct error *error);
// For a snapshot.
int playhead_set_filter(struct playhead *playhead, const struct filter *filter,
                        struct error *error);
