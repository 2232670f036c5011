// SPDX-License-Identifier: GPL-2.0-or-later
// Processes, and the threads of one process or of all.
#include "present/row_order.h"
#include "ui/views/chooser.h"

// Of the columns that were chosen for processes, a list of threads has the others.
static void drop_columns(struct layout *layout, const char *names)
{
    size_t kept = 0;

    FOR_EACH (column, layout->columns, layout->count)
        if (!columns_have(names, column->name))
            layout->columns[kept++] = *column;
    layout->count = kept;
}

// `unwanted` is NULL for processes.
static void choose(struct layout *layout, const struct scene *scene, const char *unwanted)
{
    const char *sort = scene->choices.sort;

    // The command line was checked against this session, so this cannot fail.
    layout_init(layout, &scene->table, scene->session, NULL);
    if (!scene->table.sort && sort[0]) {
        struct column remembered;

        if (!column_find(scene->session, sort + (sort[0] == '-'), &remembered, NULL))
            layout->sort = remembered;
    }
    if (scene->table.columns)
        return;
    layout->count = 0;
    if (unwanted)
        layout_add_available(layout, scene->session, "tid");
    layout_add_available(layout, scene->session, chooser_columns(scene));
    drop_columns(layout, unwanted);
    layout->favourite = scene->choices.last_column;
}

static void choose_for_waiters(struct layout *layout, const struct scene *scene)
{
    choose(layout, scene, "threads,rss,cmdline");
}

static void choose_for_processes(struct layout *layout, const struct scene *scene)
{
    if (scene->table.threads && !scene->table.group)
        choose_for_waiters(layout, scene);
    else
        choose(layout, scene, NULL);
}

static void choose_for_threads(struct layout *layout, const struct scene *scene)
{
    choose(layout, scene, "pid,user,threads,rss,cmdline");
}

static void arrange(struct row_list *rows, const struct scene *scene)
{
    if (table_is_tree(&scene->table))
        rows_make_tree(rows);
}

static void fill_waiters(struct view *view, const struct scene *scene)
{
    rows_add_threads(&view->rows, scene->interval, view->scope);
}

static void fill_threads(struct view *view, const struct scene *scene)
{
    rows_add_threads(&view->rows, scene->interval, view->scope);
    if (!view->scope.idle_key && !view->search[0])
        rows_fold_idle_threads(&view->rows);
}

static void fill_processes(struct view *view, const struct scene *scene)
{
    rows_add_tasks(&view->rows, scene->interval, view->scope, &scene->table);
}

static const struct view_type *inner(const struct row *row)
{
    if (row->folded == FOLDED_COMMAND)
        return &view_processes;
    return row->thread ? &view_stacks : &view_threads;
}

const struct view_type view_processes = {
    .title = "Processes",
    .empty = "No watched process lived in this span.",
    .fill = fill_processes,
    .choose_columns = choose_for_processes,
    .arrange = arrange,
    .inner = inner,
    .shows_waits = true,
};

const struct view_type view_threads = {
    .title = "Threads",
    .empty = "The process is not in this span: it has exited, or is not watched. [ steps back.",
    .fill = fill_threads,
    .choose_columns = choose_for_threads,
    .inner = inner,
    .shows_waits = true,
};

const struct view_type view_waiters = {
    .title = "Threads",
    .empty = "No thread had this wait in this span. [ steps back.",
    .fill = fill_waiters,
    .choose_columns = choose_for_waiters,
    .inner = inner,
    .shows_waits = true,
};
