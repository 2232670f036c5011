// SPDX-License-Identifier: GPL-2.0-or-later
// The page on which the columns of processes and threads are chosen.
#pragma once

#include "ui/views/view.h"

// Those that are in force, as names between commas.
const char *chooser_columns(const struct scene *scene);
// Shows or hides the column of the selected row. Returns words for the user, or NULL.
const char *chooser_toggle(const struct view *view, struct scene *scene);
