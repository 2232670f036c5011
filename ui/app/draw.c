// SPDX-License-Identifier: GPL-2.0-or-later
// The layout of the screen: header, tabs, the view, its waits, a message, and the footer.
#include <stdio.h>
#include <string.h>

#include "base/printable.h"
#include "ui/app/header.h"
#include "ui/app/ui.h"
#include "ui/views/table.h"
#include "ui/views/waits.h"

#define MAX_MESSAGE_LINES 4
#define MAX_PANE_LINES 9

static int hint_width(enum action action)
{
    return (int)(strlen(action_keys(action, 1).text) + strlen(action_binding(action)->hint)) + 3;
}

static bool has_hint(const struct view *view, enum action action, int least)
{
    return action_binding(action)->hint && action_binding(action)->keep >= least &&
           !view->type->redefines[action];
}

static void draw_hints(const struct view *view, struct pen pen)
{
    int least = 0;

    for (int width = pen_room(&pen) + 3; width - 2 > pen_room(&pen);) {
        least++;
        width = 0;
        for (int action = 0; action < ACTION_COUNT; action++)
            width += has_hint(view, action, least) ? hint_width(action) : 0;
    }
    for (int action = 0; action < ACTION_COUNT; action++) {
        if (has_hint(view, action, least)) {
            pen_text(&pen, STYLE_ACCENT, action_keys(action, 1).text);
            pen_printf(&pen, STYLE_DIM, " %s", action_binding(action)->hint);
            pen_take(&pen, 2);
        }
    }
}

static const char *next_line(const char *text, int width)
{
    text += wrap_length(text, width);
    return text + strspn(text, " ");
}

static void draw_message(const struct ui *ui, struct band *screen)
{
    int width = screen->grid->width;
    const char *text = ui->message;
    int lines = 0;

    for (; *text && lines < MAX_MESSAGE_LINES; lines++)
        text = next_line(text, width);

    struct band band = band_take_bottom(screen, lines);
    text = ui->message;
    for (int line = 0; line < band.height; line++, text = next_line(text, width)) {
        struct pen pen = band_pen(band, line);
        size_t length = line + 1 < band.height ? wrap_length(text, width) : strlen(text);

        pen_printf(&pen, ui->message_style, "%.*s", (int)length, text);
    }
}

// Such as "/shop > orders (4121) > Threads". The nearest part matters most.
static void describe_path(const struct view *view, char *out, size_t size)
{
    char inner[1024];

    snprintf(out, size, "%s", view->outer ? view->type->title : "");
    for (; view; view = view->outer) {
        if (view->label[0]) {
            snprintf(inner, sizeof(inner), "%s", out);
            snprintf(out, size, "%s > %.900s", view->label, inner);
        }
    }
}

// Whatever hides rows says so here.
static void describe_rows(const struct ui *ui, const struct view *view, char *out, size_t size)
{
    bool tasks = view->type->shows_waits;
    int used =
        snprintf(out, size, "%s%.40s%s%s", view->search[0] ? " /" : "", view->search,
                 view->search[0] ? " " : "", tasks && ui->scene.hide_kernel ? " no kernel " : "");

    if (tasks && ui->scene.hide_idle)
        used += snprintf(out + used, size - used, " %zu idle hidden ", view->hidden_idle);
    if (view_selection(view))
        snprintf(out + used, size - used, " %zu/%zu", view->selected + 1, view->rows.count);
}

static void draw_tabs(struct ui *ui, const struct view *view, struct pen pen)
{
    char path[1024];
    char rows[128];

    describe_path(view, path, sizeof(path));
    describe_rows(ui, view, rows, sizeof(rows));

    struct pen left = pen_take(&pen, MAX(pen_room(&pen) - printable_width(rows), pen.end / 2));
    int spare = pen_room(&left) - (path[0] ? printable_width(path) + 1 : 0);

    FOR_EACH (tab, ui->tabs, ui->tab_count)
        spare -= (int)strlen(tab->type->title) + 2;
    FOR_EACH (tab, ui->tabs, ui->tab_count) {
        bool current = tab == &ui->tabs[ui->tab];
        struct pen title =
            pen_take(&left, current || spare >= 0 ? (int)strlen(tab->type->title) + 2 : 0);

        tab->place = title;
        pen_printf(&title, current ? STYLE_SORTED : STYLE_PLAIN, " %s ", tab->type->title);
    }
    pen_take(&left, 1);
    pen_tail(&left, STYLE_STRONG, path);
    pen_right(&pen, view->search[0] ? STYLE_WARNING : STYLE_DIM, rows);
}

void ui_draw(struct ui *ui, struct grid *grid)
{
    struct band screen = {grid, 0, grid->height};
    struct pen footer = band_pen(band_take_bottom(&screen, grid->height > 2 || ui->asking), 0);

    ui->width = grid->width;

    struct view *view = ui_view(ui);
    if (ui->asking)
        prompt_draw(&ui->prompt, footer);
    else
        draw_hints(view, footer);
    ui->timeline = timeline_draw(&ui->scene.position, &screen);
    // Help needs the room, to open on one page.
    if (view->type != &view_help || screen.height >= 40)
        header_draw(&ui->scene, &screen);
    draw_tabs(ui, view, band_pen(band_take_top(&screen, screen.height > 2), 0));

    // A message takes its lines from the pane, so that the rows above stay where they are.
    int pane_lines =
        view->type->shows_waits && screen.height >= 10 ? MIN(screen.height / 3, MAX_PANE_LINES) : 0;
    // It also takes what a short list leaves.
    if (pane_lines)
        pane_lines = MAX(pane_lines,
                         MIN(screen.height - 2 - (int)MIN(view->rows.count, (size_t)screen.height),
                             MAX_PANE_LINES));

    int view_lines = screen.height - pane_lines;

    draw_message(ui, &screen);
    header_draw_notices(&ui->scene, &screen);
    if (view->type->draw)
        view->type->draw(view, band_take_top(&screen, view_lines));
    else
        table_draw(view, &ui->scene, band_take_top(&screen, view_lines));
    waits_draw_pane(view, &ui->scene, screen);
}
