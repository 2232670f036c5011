// SPDX-License-Identifier: GPL-2.0-or-later
// The longest single stalls of the whole run, with the victims of one event together.

#include "base/hash.h"
#include "model/copy.h"
#include "present/stall_words.h"
#include "ui/views/view.h"

#define LENGTH_WIDTH 8

// The rows borrow from an interval that has only the stalls.
static void release(struct view *view)
{
    interval_unref(view->own);
}

static void add_line(struct view *view, struct row row, const struct chain_link *link,
                     const struct phrase *words)
{
    row.key = hash_mix(row.key, row.depth);
    row.link = link;
    row.name = rows_keep(&view->rows, words->text);
    VECTOR_PUSH(&view->rows, row);
}

static void add_event(struct view *view, const struct stall_event *event)
{
    const struct stall *longest = event->stalls.items[0], *chief = event->chief;
    struct row row = {.key = hash_mix(longest->victim.thread_serial, longest->victim.since_ns),
                      .interval = view->own,
                      .stall = longest};
    struct phrase victims = {0}, culprit = {0}, root = {0};

    explain_victims(&victims, event);
    add_line(view, row, &chief->victim, &victims);
    row.depth++;
    if (explain_culprit(&culprit, chief))
        add_line(view, row, &chief->culprit, &culprit);
    row.depth++;
    if (explain_stall_root(&root, chief))
        add_line(view, row, stall_root(chief), &root);
}

static void fill(struct view *view, const struct scene *scene)
{
    struct interval *all = interval_create_like(scene->interval);

    stall_list_read(&scene->stalls, all);
    release(view);
    view->own = (void *)interval_seal(all);

    stall_events events = stall_events_find(all->stalls, all->stall_count);
    VECTOR_FOR_EACH (event, &events)
        add_event(view, event);
    stall_events_deinit(&events);
    if (!session_keeps_stalls(scene->session))
        VECTOR_PUSH(
            &view->rows,
            (struct row){.name = scene->session->is_polled
                                     ? "/proc shows no single stalls. They need sudo."
                                     : "Version 0.1.0 recorded this, and kept no single stalls.",
                         .interval = all});
}

static int clock_width(const struct view *view)
{
    return view->own && stalls_need_days(view->own) ? 19 : 12;
}

static void draw_heading(const struct view *view, struct pen pen)
{
    pen_printf(&pen, STYLE_HEADING,
               " %-*s%*s  THE LONGEST STALLS so far. Enter goes there, s: stack", clock_width(view),
               "BEGAN", LENGTH_WIDTH, "LASTED");
}

static void draw_row(const struct view *view, const struct row *row, struct pen pen)
{
    const struct stall *stall = row->stall;
    bool is_head = stall && !row->depth;
    enum style style = is_head ? style_of_cause(&row->link->cause) : STYLE_PLAIN;

    pen_printf(&pen, STYLE_DIM, " %-*s", clock_width(view),
               is_head ? stall_clock(stall, stalls_need_days(view->own)).text : "");
    pen_printf(&pen, STYLE_STRONG, "%*s  ", LENGTH_WIDTH, is_head ? stall_length(stall).text : "");
    pen_text(&pen, style, row->name);
}

const struct view_type view_stalls = {
    .title = "Stalls",
    .empty = "No thread has been stalled for a millisecond on end.",
    .fill = fill,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .release = release,
};
