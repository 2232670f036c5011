// SPDX-License-Identifier: GPL-2.0-or-later
// The stacks at which a thread, a process or a cgroup waited, stalls first.
#include "present/wait_sums.h"
#include "ui/views/wait_lines.h"

static void fill(struct view *view, const struct scene *scene)
{
    rows_add_waits(&view->rows, scene->interval, view->scope, GRAIN_STACK);
}

static const struct view_type *inner(const struct row *row)
{
    return stack_depth(row->wait->cause.stack) ? &view_frames : NULL;
}

const struct view_type view_stacks = {
    .title = "Stacks",
    .empty = "No waits in this span. T shows the total, and [ steps back.",
    .fill = fill,
    .draw_heading = wait_lines_draw_heading,
    .draw_row = wait_lines_draw_row,
    .inner = inner,
};
