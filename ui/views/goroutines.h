// SPDX-License-Identifier: GPL-2.0-or-later
// A Go process's goroutines, by their stacks.
#pragma once

#include "ui/views/view.h"

extern const struct view_type view_goroutines;

// Takes the top of a pane for the stalled ones of that row, or for a line that leads to them all.
void goroutines_draw_summary(const struct row *owner, struct band *band);
// Says how many wait at the stack that the view was opened from.
void goroutines_explain_selected(struct phrase *phrase, const struct view *view,
                                 const struct scene *scene);
