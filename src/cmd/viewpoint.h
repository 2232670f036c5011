// SPDX-License-Identifier: GPL-2.0-or-later
// Which part of a source is on the screen: the newest interval, an earlier one, or the total.
#pragma once

#include "model/filter.h"
#include "model/source.h"
#include "ui/scene.h"

struct viewpoint {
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
void viewpoint_init_live(struct viewpoint *viewpoint, struct source *history, uint64_t delay_ns);
// Starts paused on the total; call viewpoint_set_filter() to load it.
void viewpoint_init_file(struct viewpoint *viewpoint, struct source *source,
                         struct source_range range, const char *name, uint64_t delay_ns);
void viewpoint_deinit(struct viewpoint *viewpoint);

// On an error, these leave what is shown as it was.

// The live history has just got this interval. A large total waits for viewpoint_renew_total().
void viewpoint_arrived(struct viewpoint *viewpoint, const struct interval *interval);
// An interval back (-1) or forward (1). It pauses, but past the newest it follows the machine
// again.
int viewpoint_step(struct viewpoint *viewpoint, int direction, struct error *error);
// That interval, or the nearest that there is. It pauses.
int viewpoint_seek(struct viewpoint *viewpoint, uint64_t index, struct error *error);
// As viewpoint_step(), by a tenth of all the intervals.
int viewpoint_leap(struct viewpoint *viewpoint, int direction, struct error *error);
// The last interval, and then each that comes if more can.
int viewpoint_follow(struct viewpoint *viewpoint, struct error *error);
// A snapshot has been read again. Its total, or its last interval if that is playing, keeps up.
int viewpoint_grown(struct viewpoint *viewpoint, struct source_range range, bool growing,
                    struct error *error);
// Shows what the total has grown by, unless the machine is paused. False if nothing changed.
bool viewpoint_renew_total(struct viewpoint *viewpoint);
int viewpoint_toggle_pause(struct viewpoint *viewpoint, struct error *error);
int viewpoint_toggle_total(struct viewpoint *viewpoint, struct error *error);
// Moves a snapshot that is playing on by one interval, and pauses at its end if that is final.
int viewpoint_advance(struct viewpoint *viewpoint, struct error *error);
// For a snapshot.
int viewpoint_set_filter(struct viewpoint *viewpoint, const struct filter *filter,
                         struct error *error);
