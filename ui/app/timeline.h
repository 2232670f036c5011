// SPDX-License-Identifier: GPL-2.0-or-later
// Activity over a snapshot or the recent history, and where the screen stands in it.
#pragma once

#include "ui/term/grid.h"
#include "ui/views/scene.h"

// Where its graphs were drawn. All zeros if they were not.
struct timeline_place {
    int x;
    int width;
    int top;
    int height;
};

// Takes its lines from the bottom of the screen: for a snapshot, and while paused.
struct timeline_place timeline_draw(const struct position *position, struct band *screen);
// The interval under a point: of those in its column, the most eventful. False if there is none.
bool timeline_find(const struct timeline *timeline, struct timeline_place place, int x, int y,
                   uint64_t *index);
// The interval that has this moment. False if the timeline no longer reaches back to it.
bool timeline_find_moment(const struct timeline *timeline, uint64_t realtime_ns, uint64_t *index);
// The peak of the nearest spike after (1) or before (-1) the interval that is shown; from a total,
// of the first or the last. Stalled threads count, or if those have no spike, runnable ones.
bool timeline_find_spike(const struct position *position, int direction, uint64_t *index);
