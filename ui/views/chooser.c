// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/views/chooser.h"

#include <stdio.h>
#include <string.h>

#define MEASUREMENTS "time,run,queued,blocked,stalled,switches," ALL_COUNTERS
#define DEFAULT_COLUMNS                                                                            \
    "pid,user,command,state,threads,rss," MEASUREMENTS ",read,write,cgroup,why,cmdline"

// In the order in which they are shown.
static const char *const offered[] = {
    "pid",     "user",    "command",  "state",      "threads", "rss",   "time",   "run", "queued",
    "blocked", "stalled", "switches", ALL_COUNTERS, "read",    "write", "cgroup", "why", "cmdline"};

const char *chooser_columns(const struct scene *scene)
{
    return scene->table.columns
               ?: scene->choices.columns[0] ? scene->choices.columns
                                            : DEFAULT_COLUMNS;
}

const char *chooser_toggle(const struct view *view, struct scene *scene)
{
    const char *name = view_selection(view)->name;
    char chosen[sizeof(scene->choices.columns)] = "";
    size_t used = 0;

    if (!strcmp(name, "command"))
        return "A row needs its name, so that column stays.";
    FOR_EACH (each, offered, ARRAY_LEN(offered))
        if (!strcmp(*each, "command") ||
            columns_have(chooser_columns(scene), *each) != !strcmp(*each, name))
            used += snprintf(chosen + used, sizeof(chosen) - used, "%s%s", used ? "," : "", *each);
    memcpy(scene->choices.columns, chosen, sizeof(chosen));
    scene->table.columns = NULL;
    if (columns_need_io(name) && columns_have(chosen, name) &&
        session_find_event(scene->session, "read-bytes") < 0)
        return "This run does not count storage I/O. The next one will.";
    return NULL;
}

static const char *help_for(const char *name)
{
    const struct column_type *type;

    for (size_t i = 0; (type = column_type_at(i)); i++)
        if (!strcmp(type->name, name))
            return type->help;
    return "the events of -e, and what follows from them";
}

static void fill(struct view *view, const struct scene *scene)
{
    FOR_EACH (name, offered, ARRAY_LEN(offered))
        VECTOR_PUSH(&view->rows,
                    (struct row){1 + (name - offered), *name, .why = help_for(*name),
                                 .state = columns_have(chooser_columns(scene), *name) ? 'x' : ' '});
}

static void draw_row(const struct view *view, const struct row *row, struct pen pen)
{
    (void)view;
    pen_printf(&pen, row->state == ' ' ? STYLE_PLAIN : STYLE_STRONG, " [%c] %-9s ", row->state,
               row->name);
    pen_text(&pen, STYLE_DIM, row->why);
}

const struct view_type view_columns = {
    .title = "Columns",
    .empty = "",
    .fill = fill,
    .heading = "COLUMNS: Enter or Space shows or hides one. A narrow screen leaves some out",
    .draw_row = draw_row,
    .needs_no_interval = true,
};
