// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdarg.h>
#include <stdio.h>

#include "ui/app/ui.h"

static const struct view_type *const tab_types[] = {&view_processes, &view_cgroups, &view_cpus,
                                                    &view_waits, &view_regions};
_Static_assert(ARRAY_LEN(tab_types) <= MAX_TABS, "raise MAX_TABS");

struct ui *ui_create(const struct session *session, const struct table_options *options)
{
    struct ui *ui = NEW(struct ui);

    ui->scene = (struct scene){.session = session, .table = *options};
    FOR_EACH (type, tab_types, ARRAY_LEN(tab_types))
        ui->tabs[ui->tab_count++] = (struct tab){.type = *type, .view = view_create(*type)};
    return ui;
}

void ui_destroy(struct ui *ui)
{
    FOR_EACH (tab, ui->tabs, ui->tab_count)
        while (tab->view)
            tab->view = view_close(tab->view);
    interval_unref(ui->scene.interval);
    free(ui);
}

void ui_invalidate(struct ui *ui)
{
    FOR_EACH (tab, ui->tabs, ui->tab_count)
        for (struct view *view = tab->view; view; view = view->outer)
            view_invalidate(view);
}

struct view *ui_view(struct ui *ui)
{
    struct view *view = ui->tabs[ui->tab].view;

    view_fill(view, &ui->scene, ui->width);
    return view;
}

void ui_show(struct ui *ui, const struct interval *interval, const struct position *position)
{
    ui->scene.position = *position;
    if (interval == ui->scene.interval)
        return;
    ui_invalidate(ui);
    interval_unref(ui->scene.interval);
    ui->scene.interval = interval_ref(interval);
    if (interval)
        summary_init(&ui->scene.summary, interval);
}

void ui_say(struct ui *ui, enum style style, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(ui->message, sizeof(ui->message), format, arguments);
    va_end(arguments);
    ui->message_style = style;
}

void ui_confirm(struct ui *ui, enum action action)
{
    ui->asking = action;
    ui->confirming = true;
    ui->prompt.offered = true;
}

uint64_t ui_focus(const struct ui *ui)
{
    const struct view *view = ui->tabs[ui->tab].view;
    const struct row *row = view_selection(view);

    return row && row->process ? row->process->serial : view->scope.process_serial;
}
