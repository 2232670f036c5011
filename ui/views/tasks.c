// SPDX-License-Identifier: GPL-2.0-or-later
// Processes, and the threads of one process or of all.
#include "ui/views/view.h"

#define MEASUREMENTS "time,run,queued,blocked,stalled,switches,*,cgroup,why"
#define ALL_THREADS "tid,pid,user,command,state," MEASUREMENTS

static void choose(struct layout *layout, const struct scene *scene, const char *defaults)
{
    // The command line was checked against this session, so this cannot fail.
    layout_init(layout, &scene->table, scene->session, NULL);
    if (!scene->table.columns) {
        layout->count = 0;
        layout_add_available(layout, scene->session, defaults);
    }
}

static void choose_for_processes(struct layout *layout, const struct scene *scene)
{
    choose(layout, scene,
           scene->table.threads && !scene->table.group
               ? ALL_THREADS
               : "pid,user,command,state,threads,rss," MEASUREMENTS);
}

static void choose_for_threads(struct layout *layout, const struct scene *scene)
{
    choose(layout, scene, "tid,command,state," MEASUREMENTS);
}

static void choose_for_waiters(struct layout *layout, const struct scene *scene)
{
    choose(layout, scene, ALL_THREADS);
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
