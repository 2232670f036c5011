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

static size_t place_of(const char *name)
{
    size_t place = 0;

    while (place < ARRAY_LEN(offered) && strcasecmp(offered[place], name) != 0)
        place++;
    return place;
}

// The others keep their order, and those that are not offered here stay too. The caller frees it.
static char *toggled(const char *names, const char *name)
{
    char *copy = mem_strdup(names), *rest = copy;
    char *list = mem_alloc(1, strlen(names) + strlen(name) + 3), *end = list;
    bool is_due = !columns_have(names, name);

    for (const char *each; (each = strsep(&rest, ","));) {
        if (is_due && place_of(each) > place_of(name) && place_of(each) < ARRAY_LEN(offered)) {
            end += sprintf(end, ",%s", name);
            is_due = false;
        }
        if (strcasecmp(each, name) != 0)
            end += sprintf(end, ",%s", each);
    }
    if (is_due)
        sprintf(end, ",%s", name);
    free(copy);
    return memmove(list, list + 1, strlen(list));
}

const char *chooser_toggle(const struct view *view, struct scene *scene)
{
    const char *name = view_selection(view)->name;
    char *chosen = scene->choices.columns;

    if (!strcmp(name, "command") && columns_have(chooser_columns(scene), name))
        return "A row needs its name, so that column stays.";

    char *list = toggled(chooser_columns(scene), name);
    bool fits = strlen(list) < sizeof(scene->choices.columns);

    if (fits)
        memcpy(chosen, list, strlen(list) + 1);
    free(list);
    if (!fits)
        return "The list of columns is too long; hide another first.";
    scene->choices.are_columns_given |= scene->table.columns != NULL;
    scene->choices.last_column = name;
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
    .heading = "COLUMNS: Space shows or hides one. If not all fit, the last one ticked stays",
    .draw_row = draw_row,
    .needs_no_interval = true,
};
