// SPDX-License-Identifier: GPL-2.0-or-later
// Rows that are lines of text, for the views that are read rather than chosen from.
#pragma once

#include "ui/views/view.h"

// Adds a line of two parts. `text` is outside text, and wraps to the width of the screen.
void lines_add(struct view *view, const char *label, enum style style, const char *text);
// A title, after an empty line unless it is the first.
void lines_add_section(struct view *view, const char *title);
// A section with a bar for each octave; nothing if the histogram is empty.
void lines_add_histogram(struct view *view, const char *title, enum style style,
                         const struct histogram *histogram);
void lines_draw_row(const struct view *view, const struct row *row, struct pen pen);
