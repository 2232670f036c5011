// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/views/waits.h"

#include <string.h>

#include "base/printable.h"
#include "present/explain.h"
#include "ui/views/goroutines.h"

#define NARROW 60
#define ROOMY 100
#define REASON_WIDTH 11
#define WAITS_BEFORE_PEERS 4
#define MAX_WAIT_WIDTH 36
#define FUNCTION_WIDTH 24

static bool counts_threads(const struct view *view, const struct pen *pen)
{
    const struct row *owner = view_selection(view);

    return !view->scope.thread_serial && !(owner && owner->thread) && pen->end >= NARROW;
}

static void draw_heading(const struct view *view, struct pen pen)
{
    pen_printf(&pen, STYLE_HEADING, "%6s %7s %s WAIT, and its stack", "SHARE", "TIME",
               counts_threads(view, &pen) ? "     THREADS " : "");
}

static enum style unless_idle(const struct wait_sum *wait, enum style style)
{
    return wait_sum_is_idle(wait) ? STYLE_DIM : style;
}

static void draw_wait(const struct row *row, struct pen *pen)
{
    const struct wait_sum *wait = row->wait;
    struct phrase object = {0};
    int start = pen->x;

    pen_printf(pen, unless_idle(wait, style_of_cause(&wait->cause)), "%s ", row->name);
    // An address says little, nor does an idle wait's object, and the stack needs the room.
    if (pen->end >= ROOMY ||
        (!wait_sum_is_idle(wait) && strncmp(text_chars(wait->cause.object), "0x", 2) != 0))
        explain_object(&object, &wait->cause);
    if (object.text[0]) {
        // A detail or a limit says more than the stack, and more than the address that ends it.
        bool is_sentence = wait->cause.detail || wait->cause.limit;
        int most = !is_sentence        ? MAX(MAX_WAIT_WIDTH, pen_room(pen) / 2)
                   : wait->cause.limit ? pen_room(pen)
                                       : MAX(pen_room(pen) - FUNCTION_WIDTH, pen_room(pen) / 2);
        struct pen cell = pen_take(pen, MIN(printable_width(object.text), most));

        (is_sentence ? pen_text : pen_tail)(&cell, unless_idle(wait, STYLE_STRONG), object.text);
        pen_take(pen, 1);
    }
    if (wait->blocks && wait->cause.idle)
        pen_text(pen, STYLE_WARNING, "(holder) ");
    else if (wait->cause.unsure)
        pen_text(pen, STYLE_PLAIN, "(waiting) ");
    if (pen->end >= ROOMY)
        pen_take(pen, MAX(0, start + 2 * REASON_WIDTH - pen->x));
    pen_take(pen, 1);
}

static void draw_row(const struct view *view, const struct row *row, struct pen pen)
{
    const struct wait_sum *wait = row->wait;
    struct stack_line line;

    pen_printf(&pen, unless_idle(wait, STYLE_STRONG), "%5s%% ",
               amount_percent(wait->ns, wait->all_ns).text);
    pen_printf(&pen, unless_idle(wait, STYLE_PLAIN), "%7s  ", wait_sum_duration(wait).text);
    if (counts_threads(view, &pen))
        pen_printf(&pen, STYLE_DIM, "%3zu %-7s  ", wait->thread_count,
                   wait_sum_is_idle(wait)    ? "idle"
                   : wait->thread_count == 1 ? "thread"
                                             : "threads");
    draw_wait(row, &pen);
    if (row->grain == GRAIN_OBJECT)
        pen_printf(&pen, unless_idle(wait, STYLE_PLAIN), "%s%s: ", text_chars(wait->process->comm),
                   wait->many_processes ? " and others" : "");
    stack_line_init(&line, wait->cause.stack, wait->marks, pen_room(&pen));
    pen_text(&pen, wait->cause.stack ? unless_idle(wait, STYLE_PLAIN) : STYLE_WARNING, line.user);
    pen_text(&pen, unless_idle(wait, STYLE_KERNEL), line.kernel);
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

static void draw_deadlock(const struct row *owner, struct scope scope, struct band *band)
{
    const struct deadlock *deadlock = scope_deadlock(owner->interval, scope);
    struct phrase phrase = {0};

    if (!deadlock)
        return;
    explain_deadlock(&phrase, owner->interval, deadlock);
    // It wraps, as long as two lines are left for the waits.
    for (const char *text = phrase.text; *text && band->height > 2; text += strspn(text, " ")) {
        struct pen pen = band_pen(band_take_top(band, 1), 0);
        size_t length = band->height > 2 ? wrap_length(text, pen_room(&pen) - 1) : strlen(text);

        pen_printf(&pen, STYLE_ALARM, " %.*s", (int)length, text);
        text += length;
    }
}

static size_t drop_idle(struct row_list *waits)
{
    size_t kept = 0;

    VECTOR_FOR_EACH (row, waits)
        if (!wait_sum_is_idle(row->wait))
            waits->items[kept++] = *row;
    return kept;
}

static void fill_pane(struct pane *pane, const struct row *owner, struct scope scope,
                      bool hide_idle, int height)
{
    struct row_list *waits = &pane->waits;

    rows_deinit(waits);
    *pane = (struct pane){.owner = owner, .height = height};
    rows_add_waits(waits, owner->interval, scope, GRAIN_BRIEF);
    // Who is behind the first wait. In a low pane, the waits need the line more.
    if (waits->count && (size_t)height > MIN(waits->count, WAITS_BEFORE_PEERS))
        explain_peers(&pane->peers, owner->interval, scope, &waits->items->wait->cause);
    pane->wanted = hide_idle && !owner->thread ? drop_idle(waits) : waits->count;
    wait_rows_tell_apart(waits->items, MIN(pane->wanted, (size_t)height - !!pane->peers.text[0]));
}

void waits_draw_pane(struct view *view, const struct scene *scene, struct band band)
{
    const struct row *owner = view_selection(view);
    struct pen title = band_pen(band_take_top(&band, 1), 0);
    struct pane *pane = &view->pane;

    if (!owner || !band.height)
        return;

    struct scope scope = row_scope(owner, view->scope);
    draw_deadlock(owner, scope, &band);
    goroutines_draw_summary(owner, &band);
    if (pane->owner != owner || pane->height != band.height)
        fill_pane(pane, owner, scope, scene->hide_idle, band.height);
    if (pane->peers.text[0]) {
        struct pen pen = band_pen(band_take_bottom(&band, 1), 0);

        pen_printf(&pen, STYLE_DIM, " %s", pane->peers.text);
    }

    size_t shown = MIN(pane->wanted, (size_t)band.height);
    draw_title(owner, pane->waits.count - shown, title);
    for (size_t i = 0; i < shown; i++)
        draw_row(view, &pane->waits.items[i], band_pen(band, (int)i));
    if (!pane->waits.count) {
        struct pen pen = band_pen(band, 0);
        bool waited = owner->usage && (owner->usage->blocked_ns || owner->usage->queued_ns);

        pen_text(&pen, STYLE_DIM, waited ? "   [no stack]" : "   It did not wait in this span.");
    }
}

static void fill_stacks(struct view *view, const struct scene *scene)
{
    rows_add_waits(&view->rows, scene->interval, view->scope, GRAIN_STACK);
}

static const struct view_type *inside_stack(const struct row *row)
{
    return stack_depth(row->wait->cause.stack) ? &view_frames : NULL;
}

// The stacks at which a thread, a process or a cgroup waited, stalls first.
const struct view_type view_stacks = {
    .title = "Stacks",
    .empty = "No waits in this span. T shows the total, and [ steps back.",
    .fill = fill_stacks,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .inner = inside_stack,
};

static void fill_waits(struct view *view, const struct scene *scene)
{
    rows_add_waits(&view->rows, scene->interval, view->scope, GRAIN_OBJECT);
}

static const struct view_type *inside_wait(const struct row *row)
{
    return row->wait ? &view_waiters : NULL;
}

// The machine's waits, by reason and object.
const struct view_type view_waits = {
    .title = "Waits",
    .empty = "No watched thread waited in this span.",
    .fill = fill_waits,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .inner = inside_wait,
    .shows_waits = true,
};
