// SPDX-License-Identifier: GPL-2.0-or-later
// The tree of cgroups, each with all that is below it.
#include <string.h>

#include "analysis/cgroup_label.h"
#include "present/row_order.h"
#include "ui/views/view.h"

static bool has_labels(const struct interval *interval)
{
    char label[CGROUP_LABEL_SIZE];

    FOR_EACH (cgroup, interval->cgroups, interval->cgroup_count)
        if (cgroup_label(text_chars(cgroup->path), label))
            return true;
    return false;
}

static void choose_columns(struct layout *layout, const struct scene *scene)
{
    layout_add_available(layout, scene->session,
                         scene->interval && has_labels(scene->interval) ? "tree,label" : "tree");
    layout_add_available(layout, scene->session,
                         "threads,time,run,queued,blocked,stalled,switches,*,why");
    column_find(scene->session, "run", &layout->sort, NULL);
}

static void fill(struct view *view, const struct scene *scene)
{
    rows_add_cgroups(&view->rows, scene->interval);
    VECTOR_FOR_EACH (row, &view->rows) {
        char label[CGROUP_LABEL_SIZE];

        if (cgroup_label(text_chars(row->cgroup->path), label))
            row->label = arena_copy(&view->rows.arena, label, strlen(label) + 1, 1);
    }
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
