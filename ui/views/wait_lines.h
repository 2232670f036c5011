// SPDX-License-Identifier: GPL-2.0-or-later
// A summed wait as a line, and the pane that lists the longest waits of a row.
#pragma once

#include "ui/views/view.h"

void wait_lines_draw_heading(const struct view *view, struct pen pen);
void wait_lines_draw_row(const struct view *view, const struct row *row, struct pen pen);
// For the view's selected row.
void wait_lines_draw_pane(struct view *view, const struct scene *scene, struct band band);
