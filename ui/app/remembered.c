// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/app/remembered.h"

#include <stdio.h>
#include <string.h>

#include "process/message.h"

static bool is_column(const struct scene *scene, const char *name)
{
    const struct column_type *type;
    struct column unused;

    for (size_t i = 0; (type = column_type_at(i)); i++)
        if (!type->view_only && !strcasecmp(type->name, name))
            return true;
    return !column_find(scene->session, name, &unused, NULL);
}

static void load_columns(struct ui *ui, const char *path, const char *names)
{
    char *copy = mem_strdup(names), *rest = copy;
    const char *name;

    while ((name = strsep(&rest, ",")) &&
           (is_column(&ui->scene, name) || !strcasecmp(name, ALL_COUNTERS)))
        continue;
    if (strlen(names) >= sizeof(ui->scene.choices.columns))
        ui_say(ui, STYLE_WARNING, "%.300s: the list of columns is too long; shorten it.", path);
    else
        snprintf(ui->scene.choices.columns, sizeof(ui->scene.choices.columns), "%s", names);
    // It stays in the list, since another machine may have that event.
    if (name)
        ui_say(ui, STYLE_WARNING, "%.300s: this run has no column '%.64s'; F2 chooses them.", path,
               name);
    free(copy);
}

void remembered_load(struct remembered *remembered, const struct settings *settings, struct ui *ui)
{
    struct choices *choices = &ui->scene.choices;
    const char *sort = settings->screen[SETTING_SORT], *theme = settings->screen[SETTING_THEME];

    remembered->path = settings->path ? mem_strdup(settings->path) : NULL;
    if (settings->screen[SETTING_COLUMNS])
        load_columns(ui, settings->path, settings->screen[SETTING_COLUMNS]);
    if (sort && !is_column(&ui->scene, sort + (*sort == '-')))
        ui_say(ui, STYLE_WARNING,
               "%.300s: this run has no column '%.64s' to sort by; > chooses another.",
               settings->path, sort);
    else if (sort)
        snprintf(choices->sort, sizeof(choices->sort), "%s", sort);
    while (theme && choices->theme < THEME_COUNT &&
           strcasecmp(theme, theme_name(choices->theme)) != 0)
        choices->theme++;
    if (choices->theme == THEME_COUNT) {
        ui_say(ui, STYLE_WARNING,
               "%.300s: there is no theme '%.64s'; use auto, dark, light or mono.", settings->path,
               theme);
        choices->theme = THEME_AUTO;
    }
    remembered->at_start = *choices;
}

void remembered_save(const struct remembered *remembered, const struct choices *choices)
{
    const struct choices *old = &remembered->at_start;
    const char *const values[SCREEN_SETTINGS] = {
        [SETTING_COLUMNS] =
            !choices->are_columns_given && strcmp(old->columns, choices->columns) != 0
                ? choices->columns
                : NULL,
        [SETTING_SORT] = strcmp(old->sort, choices->sort) ? choices->sort : NULL,
        [SETTING_THEME] = old->theme != choices->theme ? theme_name(choices->theme) : NULL,
    };
    struct error error;

    if ((values[SETTING_COLUMNS] || values[SETTING_SORT] || values[SETTING_THEME]) &&
        settings_save(remembered->path, values, &error))
        message_print("%s", error.message);
}
