// SPDX-License-Identifier: GPL-2.0-or-later
// Summed waits as lines: the Waits and Stacks views, and the pane below a table.
#pragma once

#include "ui/views/view.h"

// The longest waits of the view's selected row.
void waits_draw_pane(struct view *view, const struct scene *scene, struct band band);
