// SPDX-License-Identifier: GPL-2.0-or-later
// The tree of cgroups, each with all that is below it.
#include "ui/view.h"

static void choose_columns(struct layout *layout, const struct scene *scene)
{
    layout_add_available(layout, scene->session,
                         "tree,threads,time,run,queued,blocked,switches,*,ipc");
    column_find(scene->session, "run", &layout->sort, NULL);
}

static void fill(struct view *view, const struct scene *scene)
{
    rows_add_cgroups(&view->rows, scene->interval);
}

static const struct view_type *inner(const struct row *row)
{
    return row->cgroup ? &view_processes : NULL;
}

const struct view_type view_cgroups = {
    .title = "Cgroups",
    .empty = "No cgroup is known in this span.",
    .fill = fill,
    .choose_columns = choose_columns,
    .arrange = rows_make_tree,
    .inner = inner,
    .shows_waits = true,
};
