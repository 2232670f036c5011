// SPDX-License-Identifier: GPL-2.0-or-later
// The state of the flame graph, shared by the file that moves in it and the one that draws it.
#pragma once

#include "analysis/flame.h"
#include "ui/views/view.h"

// Keys of nodes, outermost first. They outlast a refresh, and the last one that has time counts.
typedef VECTOR(uint64_t) flame_trail;

struct flame_view {
    struct flame_query query;
    bool widened; // from the row to its whole page
    char row_label[sizeof(((struct view *)0)->label)];
    flame_trail selection;
    flame_trail zooms;

    struct flame flame; // has no nodes until the first interval
    const struct flame_node *selected;
    const struct flame_node *zoom;
    char matched[sizeof(((struct view *)0)->search)]; // the search that matching_ns is for
    uint64_t matching_ns;
};

// Columns of the screen. A frame that is too narrow for one has x == end.
struct flame_extent {
    int x;
    int end;
};

struct flame_extent flame_view_extent(const struct view *view, const struct flame_node *node);
void flame_view_draw(struct view *view, struct band band);
