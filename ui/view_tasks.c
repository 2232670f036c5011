// SPDX-License-Identifier: GPL-2.0-or-later
// Processes, and the threads of one process or of all.
#include "ui/view.h"

#define MEASUREMENTS "time,run,queued,blocked,switches,*,ipc,cgroup"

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
           scene->table.threads ? "tid,pid,user,command,state," MEASUREMENTS
                                : "pid,user,command,state,threads,rss," MEASUREMENTS);
}

static void choose_for_threads(struct layout *layout, const struct scene *scene)
{
    choose(layout, scene, "tid,command,state," MEASUREMENTS);
}

static void fill_threads(struct view *view, const struct scene *scene)
{
    rows_add_threads(&view->rows, scene->interval, view->scope);
}

static void fill_processes(struct view *view, const struct scene *scene)
{
    if (scene->table.threads)
        fill_threads(view, scene);
    else
        rows_add_processes(&view->rows, scene->interval, view->scope);
}

static const struct view_type *inner(const struct row *row)
{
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
