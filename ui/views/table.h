// SPDX-License-Identifier: GPL-2.0-or-later
// Draws a view's rows as the columns of its layout.
#pragma once

#include "ui/views/view.h"

// Gives each column its place, leaving out those that matter least until the rest fit.
void table_place_columns(struct view *view, int width);
void table_draw_heading(const struct view *view, struct pen pen);
void table_draw_row(const struct view *view, const struct row *row, struct pen pen);

// Sorts by the next column to the left (-1) or the right (1).
void table_sort_next(struct view *view, int direction);
// Sorts by the column at x, or reverses the order if it does so already.
void table_sort_at(struct view *view, int x);
