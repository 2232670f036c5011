// SPDX-License-Identifier: GPL-2.0-or-later
// The tree of cgroups, each with all that is below it.
#include "analysis/cgroup_label.h"
#include "present/row_order.h"
#include "ui/views/view.h"

static bool has_labels(const struct interval *interval)
{
    char label[CGROUP_LABEL_SIZE];

    FOR_EACH (cgroup, interval->cgroups, interval->cgroup_count)
        if (cgroup_label(text_chars(cgroup->path), label))
            return true;
    FOR_EACH (group, interval->groups, interval->group_count)
        if (group->v1_name && cgroup_label(group->v1_name->chars, label))
            return true;
    return false;
}

static bool has_figure(const struct interval *interval, enum group_figure figure)
{
    FOR_EACH (group, interval ? interval->groups : NULL, interval->group_count)
        if (group->of[figure] != UNKNOWN)
            return true;
    return false;
}

static void choose_columns(struct layout *layout, const struct scene *scene)
{
    const struct session *session = scene->session;
    const struct interval *interval = scene->interval;

    layout_add_available(layout, session, interval && has_labels(interval) ? "tree,label" : "tree");
    layout_add_available(layout, session, "threads,time");
    layout_add_available(layout, session,
                         has_figure(interval, GROUP_CPU_LIMIT) ? "cpu-use" : "run");
    layout->sort = layout->columns[layout->count - 1];
    layout_add_available(layout, session, "queued,blocked,stalled");
    if (has_figure(interval, GROUP_MEMORY_BYTES))
        layout_add_available(layout, session, "memory-use");
    if (has_figure(interval, GROUP_TASK_LIMIT))
        layout_add_available(layout, session, "task-use");
    layout_add_available(layout, session, "read,write,switches," ALL_COUNTERS ",why");
}

static void fill(struct view *view, const struct scene *scene)
{
    rows_add_cgroups(&view->rows, scene->interval);
    rows_add_v1_groups(&view->rows, scene->interval);
    VECTOR_FOR_EACH (row, &view->rows) {
        char label[CGROUP_LABEL_SIZE];

        if (row->group && row->group->name)
            row->label = row->group->name->chars;
        else if (cgroup_label(row->name, label))
            row->label = rows_keep(&view->rows, label);
    }
}

static void arrange(struct row_list *rows, const struct scene *scene)
{
    (void)scene;
    rows_make_tree(rows);
}

static const struct view_type *inner(const struct row *row)
{
    return row->cgroup || row->group ? &view_processes : NULL;
}

const struct view_type view_cgroups = {
    .title = "Cgroups",
    .empty = "No cgroup is known in this span.",
    .fill = fill,
    .choose_columns = choose_columns,
    .arrange = arrange,
    .inner = inner,
    .shows_waits = true,
};
