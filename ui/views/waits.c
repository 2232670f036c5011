// SPDX-License-Identifier: GPL-2.0-or-later
// The machine's waits, by reason and object.
#include "present/wait_sums.h"
#include "ui/views/wait_lines.h"

static void fill(struct view *view, const struct scene *scene)
{
    rows_add_waits(&view->rows, scene->interval, view->scope, GRAIN_OBJECT);
}

static const struct view_type *inner(const struct row *row)
{
    return row->wait ? &view_waiters : NULL;
}

const struct view_type view_waits = {
    .title = "Waits",
    .empty = "No watched thread waited in this span.",
    .fill = fill,
    .draw_heading = wait_lines_draw_heading,
    .draw_row = wait_lines_draw_row,
    .inner = inner,
    .shows_waits = true,
};
