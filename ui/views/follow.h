// SPDX-License-Identifier: GPL-2.0-or-later
// Goes from a wait to whoever is behind it: the other side, a lock's holder, a waker or a
// preemptor.
#pragma once

#include "ui/views/view.h"

// Where a key leads: a view above the one on the screen, or else words on why there is none. A view
// may come with words too.
struct followed {
    struct view *view;
    struct phrase words;
};

// From the selected row, or from the stack on the screen.
struct followed follow_wait(struct view *view, const struct scene *scene);
// Opens the selected row of the Causes view.
struct followed follow_open_cause(struct view *view, const struct scene *scene);
// Opens the stack of the thread that the selected row of the Stalls view is about.
struct followed follow_open_stall(struct view *view);
