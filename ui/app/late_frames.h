// SPDX-License-Identifier: GPL-2.0-or-later
// What debug files add to the screen's stacks. It comes in the background, and never holds up a
// draw. For the screen's thread.
#pragma once

#include "debuginfo/resolve.h"
#include "options/options.h"

struct late_frames {
    struct debuginfo *sources; // for the page of one stack, and for annotations
    struct debuginfo *names;   // for every stack; NULL if they are shown as they come
    bool is_live;
    const struct interval *bare, *named;
    uint64_t renamed_ns;
    bool is_stale;  // `named` lacks what has come since
    bool has_lines; // that no draw has shown yet
};

void late_frames_init(struct late_frames *late, const struct options *options, bool is_live);
void late_frames_deinit(struct late_frames *late);
// The interval to show in place of this one, which may be NULL. Borrowed until the next call.
const struct interval *late_frames_name(struct late_frames *late, const struct interval *interval);
// Call it before each draw. True if lines have come, or a download has moved on.
bool late_frames_advance(struct late_frames *late);
// Call it after each draw, which may have asked for more. True if it wants another soon.
bool late_frames_is_busy(struct late_frames *late);
