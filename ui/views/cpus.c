// SPDX-License-Identifier: GPL-2.0-or-later
// Each CPU: how busy it was, and what the watched threads did on it.
#include "ui/views/view.h"

static void choose_columns(struct layout *layout, const struct scene *scene)
{
    layout_add_available(layout, scene->session, "cpu,busy,steal,run,switches,counters");
    layout->sort = layout->columns[0];
}

static void fill(struct view *view, const struct scene *scene)
{
    rows_add_cpus(&view->rows, scene->interval);
}

const struct view_type view_cpus = {
    .title = "CPUs",
    .empty = "No CPU is known in this span.",
    .fill = fill,
    .choose_columns = choose_columns,
};
