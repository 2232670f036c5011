// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/waits.h"

#include "model/waitsums.h"

#define NARROW 60

static bool counts_threads(const struct view *view, const struct pen *pen)
{
    const struct row *owner = view_selection(view);

    return !view->scope.thread_serial && !(owner && owner->thread) && pen->end >= NARROW;
}

void waits_draw_heading(const struct view *view, struct pen pen)
{
    pen_printf(&pen, STYLE_HEADING, "%6s %7s  %-11s %sSTACK", "SHARE", "TIME", "WAIT",
               counts_threads(view, &pen) ? "THREADS       " : "");
}

void waits_draw_row(const struct view *view, const struct row *row, struct pen pen)
{
    const struct wait_sum *wait = row->wait;
    const struct cause *cause = &wait->cause;
    struct stack_line line;

    pen_printf(&pen, STYLE_STRONG, "%5s%% ", amount_percent(wait->ns, wait->all_ns).text);
    pen_printf(&pen, wait->estimated ? STYLE_WARNING : STYLE_PLAIN, "%7s  ",
               wait_sum_duration(wait).text);
    pen_printf(&pen, cause->kind == KIND_QUEUED ? STYLE_QUEUED : STYLE_BLOCKED, "%-*s ",
               pen.end >= NARROW ? 11 : 7, row->name);
    if (counts_threads(view, &pen))
        pen_printf(&pen, STYLE_DIM, "%4zu thread%s  ", wait->thread_count,
                   wait->thread_count == 1 ? " " : "s");
    if (cause->object)
        pen_printf(&pen, STYLE_STRONG, "%s  ", cause->object->chars);
    stack_line_init(&line, cause->stack, pen_room(&pen));
    pen_text(&pen,
             !cause->stack ? STYLE_WARNING
             : cause->idle ? STYLE_DIM
                           : STYLE_PLAIN,
             line.user);
    pen_text(&pen, STYLE_KERNEL, line.kernel);
}

static void draw_title(const struct row *owner, size_t unshown, struct pen pen)
{
    char name[128];

    row_describe(owner, name, sizeof(name));
    pen_glyphs(&pen, STYLE_DIM, GLYPH_RULE, 2);
    pen_printf(&pen, STYLE_STRONG, " %s", name);
    pen_text(&pen, STYLE_PLAIN, ": where it waits ");
    if (unshown)
        pen_printf(&pen, STYLE_DIM, "(s shows %zu more) ", unshown);
    if (owner->process && owner->process->command_line && pen_room(&pen) > 20) {
        pen_glyphs(&pen, STYLE_DIM, GLYPH_RULE, 2);
        pen_printf(&pen, STYLE_DIM, " %s ", owner->process->command_line->chars);
    }
    pen_glyphs(&pen, STYLE_DIM, GLYPH_RULE, pen_room(&pen));
}

void waits_draw_pane(const struct view *view, struct band band)
{
    const struct row *owner = view_selection(view);
    struct pen title = band_pen(band_take_top(&band, 1), 0);
    struct rows waits = {0};

    if (!owner || !band.height)
        return;
    rows_add_waits(&waits, owner->interval, row_scope(owner, view->scope));

    size_t shown = MIN(waits.count, (size_t)band.height);
    draw_title(owner, waits.count - shown, title);
    for (size_t i = 0; i < shown; i++)
        waits_draw_row(view, &waits.items[i], band_pen(band, (int)i));
    if (!shown) {
        struct pen pen = band_pen(band, 0);
        bool waited = owner->usage->blocked_ns || owner->usage->queued_ns;

        pen_text(&pen, STYLE_DIM, waited ? "   [no stack]" : "   It did not wait in this span.");
    }
    rows_deinit(&waits);
}
