// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "ui/app/ui.h"

// Longer than the pause that a service manager leaves between restarts.
#define KILLS_SHOWN_NS (600 * NS_PER_S)

static const struct view_type *const tab_types[] = {&view_processes, &view_cgroups, &view_cpus,
                                                    &view_waits,     &view_regions, &view_causes,
                                                    &view_stalls};
_Static_assert(ARRAY_LEN(tab_types) < MAX_TABS, "raise MAX_TABS; a command adds one");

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
    root_causes_deinit(&ui->scene.causes);
    interval_unref(ui->scene.interval);
    kill_list_deinit(&ui->scene.kills);
    kill_list_deinit(&ui->scene.recent_kills);
    stall_list_deinit(&ui->scene.stalls);
    table_deinit(&ui->scene.standing_notes);
    text_unref(ui->run_filter);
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

// What outlasts its interval is forgotten with the filter that it was seen under.
static void follow_filter(struct ui *ui, const struct interval *interval)
{
    if (text_equal(interval->filter, ui->run_filter))
        return;
    text_assign(&ui->run_filter, interval->filter);
    kill_list_deinit(&ui->scene.recent_kills);
    stall_list_deinit(&ui->scene.stalls);
}

// A file opens on its total, which has the stalls of all its intervals.
static void take_stalls_of_file(struct ui *ui, const struct interval *interval)
{
    follow_filter(ui, interval);
    if (ui->scene.position.total)
        stall_list_deinit(&ui->scene.stalls);
    if (!ui->scene.stalls.all.count)
        stall_list_add_interval(&ui->scene.stalls, interval);
}

void ui_show(struct ui *ui, const struct interval *interval, const struct position *position)
{
    ui->scene.position = *position;
    if (interval == ui->scene.interval)
        return;
    ui_invalidate(ui);
    root_causes_deinit(&ui->scene.causes);
    interval_unref(ui->scene.interval);
    ui->scene.interval = interval_ref(interval);
    kill_list_deinit(&ui->scene.kills);
    if (interval) {
        summary_init(&ui->scene.summary, interval);
        kill_list_add(&ui->scene.kills, interval);
        root_causes_init(&ui->scene.causes, interval);
        if (position->file_name)
            take_stalls_of_file(ui, interval);
        if (interval->command_pid && ui->tab_count == ARRAY_LEN(tab_types))
            ui->tabs[ui->tab_count++] = (struct tab){&view_steps, .view = view_create(&view_steps)};
    }
}

void ui_note_interval(struct ui *ui, const struct interval *interval)
{
    struct kill_list *kills = &ui->scene.recent_kills;

    follow_filter(ui, interval);
    stall_list_add_interval(&ui->scene.stalls, interval);
    kill_list_forget(kills,
                     interval->end_realtime_ns - MIN(KILLS_SHOWN_NS, interval->end_realtime_ns));
    kill_list_add(kills, interval);

    struct machine_history *history = &ui->scene.history;
    if (history->count == MACHINE_HISTORY)
        memmove(history->moments, history->moments + 1,
                --history->count * sizeof(*history->moments));
    history->moments[history->count++] =
        (struct machine_moment){interval->machine, interval->elapsed_ns};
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

void ui_add_standing_note(struct ui *ui, const char *note)
{
    const struct text *text = text_from(note);

    table_add_key(&ui->scene.standing_notes, text_hash(text));
    text_unref(text);
}
