// SPDX-License-Identifier: GPL-2.0-or-later
// Draws a view's rows as the columns of its layout, or as its type says.
#pragma once

#include "ui/views/view.h"

// The heading and the rows in sight, after scrolling to the selection.
void table_draw(struct view *view, const struct scene *scene, struct band band);

// Sorts by the next column to the left (-1) or the right (1).
void table_sort_next(struct view *view, int direction);
// Sorts by the column at x, or reverses the order if it does so already.
void table_sort_at(struct view *view, int x);
// The lines that lead to a row of a tree.
void table_draw_branches(struct pen *pen, const struct row *row);
// By the first of its columns that is among these names. False if there is none.
bool table_sort_by_name(struct view *view, const char *names);
