// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/app/arrange.h"

#include <stdio.h>

#include "ui/views/chooser.h"
#include "ui/views/table.h"

// False, after saying so, if the view has no columns.
static bool can_sort(struct ui *ui)
{
    if (!ui_view(ui)->layout.count)
        ui_say(ui, STYLE_WARNING, "This view has its own order.");
    return ui_view(ui)->layout.count;
}

// That of the list of processes is remembered.
static void note_sort(struct ui *ui)
{
    struct view *view = ui->tabs[ui->tab].view;

    view->is_sorted_by_user = true;
    if (view->type == &view_processes)
        snprintf(ui->scene.choices.sort, sizeof(ui->scene.choices.sort), "%s%s",
                 view->reverse ? "-" : "", view->layout.sort.name);
}

void arrange_sort_next(struct ui *ui, int direction)
{
    if (!can_sort(ui))
        return;
    table_sort_next(ui_view(ui), direction);
    note_sort(ui);
}

void arrange_sort_at(struct ui *ui, int x)
{
    if (!ui_view(ui)->layout.count)
        return;
    table_sort_at(ui_view(ui), x);
    note_sort(ui);
}

static void sort_by(struct ui *ui, const char *names, const char *what)
{
    if (!can_sort(ui))
        return;
    if (table_sort_by_name(ui_view(ui), names))
        note_sort(ui);
    else
        ui_say(ui, STYLE_WARNING, "This view has no column of %s.", what);
}

void arrange_sort_by_run(struct ui *ui)
{
    sort_by(ui, "run,cpu-use", "run time");
}

void arrange_sort_by_memory(struct ui *ui)
{
    sort_by(ui, "rss,memory-use", "memory");
}

void arrange_reverse(struct ui *ui)
{
    if (!can_sort(ui))
        return;

    struct view *view = ui_view(ui);
    view->reverse = !view->reverse;
    note_sort(ui);
    view_invalidate(view);
}

void arrange_fold(struct ui *ui)
{
    ui->scene.unfolded = !ui->scene.unfolded;
    ui_say(ui, STYLE_PLAIN,
           "Whole stacks, flame graphs and functions now %s interpreters' own frames.",
           ui->scene.unfolded ? "show" : "leave out");
    ui_invalidate(ui);
}

void arrange_threads(struct ui *ui)
{
    struct view *view = ui_view(ui);
    const struct row *row = view_selection(view);

    ui->scene.table.threads = !ui->scene.table.threads || ui->scene.table.group;
    ui->scene.table.group = false;
    // The selection stays with its process.
    if (row && row->process && view->type == &view_processes)
        view->selected_key = row->thread ? row->process->serial : row->process->threads[0].serial;
    ui_invalidate(ui);
}

void arrange_group(struct ui *ui)
{
    ui->scene.table.group = !ui->scene.table.group;
    ui->scene.table.threads = false;
    ui_invalidate(ui);
}

void arrange_kernel(struct ui *ui)
{
    ui->scene.hide_kernel = !ui->scene.hide_kernel;
    ui_invalidate(ui);
}

void arrange_idle(struct ui *ui)
{
    ui->scene.hide_idle = !ui->scene.hide_idle;
    ui_invalidate(ui);
}

void arrange_tree(struct ui *ui)
{
    ui->scene.table.tree = !table_is_tree(&ui->scene.table);
    ui->scene.table.threads = ui->scene.table.group = false;
    if (ui_view(ui)->type != &view_processes)
        ui_say(ui, STYLE_PLAIN, "Processes are now shown as a %s.",
               ui->scene.table.tree ? "tree" : "list");
    ui_invalidate(ui);
}

void arrange_columns(struct ui *ui)
{
    struct tab *tab = &ui->tabs[ui->tab];

    tab->view = tab->view->type == &view_columns ? view_close(tab->view)
                                                 : view_above(tab->view, &view_columns);
}

void arrange_toggle_column(struct ui *ui)
{
    struct view *view = ui_view(ui);
    const char *words = view_selection(view) ? chooser_toggle(view, &ui->scene) : NULL;

    if (words)
        ui_say(ui, STYLE_WARNING, "%s", words);
    view_move(view, 0);
    ui_invalidate(ui);
}

void arrange_theme(struct ui *ui)
{
    ui->scene.choices.theme = (ui->scene.choices.theme + 1) % THEME_COUNT;
    ui_say(ui, STYLE_PLAIN, "The theme is %s.", theme_name(ui->scene.choices.theme));
}
