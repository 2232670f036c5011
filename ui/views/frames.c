// SPDX-License-Identifier: GPL-2.0-or-later
// One whole stack. It stays on the screen after its waits have ended.
#include "present/explain.h"
#include "ui/views/lines.h"

static void add_time(struct view *view, const struct scene *scene)
{
    struct phrase line = {0};
    struct row_list waits = {0};

    rows_add_waits(&waits, scene->interval, view->scope, GRAIN_STACK);
    VECTOR_FOR_EACH (row, &waits) {
        const struct text *object = row->wait->cause.object;

        if (row->key != view->cause_key)
            continue;
        phrase_add(&line, "%s%s%s for %s%s, %s%% of the time off a CPU", row->name,
                   object ? " " : "", cause_object_name(&row->wait->cause),
                   wait_sum_duration(row->wait).text,
                   row->wait->estimated ? " (estimated from samples)" : "",
                   amount_percent(row->wait->ns, row->wait->all_ns).text);
        if (row->wait->oldest) {
            phrase_add(&line, "; still waiting after ");
            explain_age(&line, scene->interval, row->wait->oldest);
        }
    }
    rows_deinit(&waits);
    lines_add(view, " ", STYLE_STRONG,
              line.text[0] ? line.text : "Nothing waited here in this span.");
}

static void fill(struct view *view, const struct scene *scene)
{
    const struct stack *stack = view->cause.stack;

    if (view->explanation[0])
        lines_add(view, " ", STYLE_STRONG, view->explanation);
    else
        add_time(view, scene);
    if (view->unwatched_pid)
        lines_add(view, " ", STYLE_WARNING, "It is outside the filter. + widens the filter to it.");
    lines_add(view, "", STYLE_PLAIN, "");
    if (stack && stack->cut)
        lines_add(view, "   user  ", STYLE_WARNING, "[cut] the outer frames are missing");
    for (size_t i = 0; i < stack_depth(stack); i++) {
        bool user = i < stack->user_count;

        lines_add(view, user ? "   user  " : " kernel  ", user ? STYLE_PLAIN : STYLE_KERNEL,
                  text_chars(stack->frames[i]->name));
    }
}

static void draw_heading(const struct view *view, struct pen pen)
{
    pen_printf(&pen, STYLE_HEADING, " %zu FRAMES, outermost first", stack_depth(view->cause.stack));
    if (view->explanation[0])
        pen_printf(&pen, STYLE_HEADING, ", as of %s",
                   amount_clock(view->explanation_realtime_ns, "%T").text);
}

const struct view_type view_frames = {
    .title = "Frames",
    .empty = "",
    .fill = fill,
    .draw_heading = draw_heading,
    .draw_row = lines_draw_row,
    .is_text = true,
};
