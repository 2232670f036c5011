// SPDX-License-Identifier: GPL-2.0-or-later
// One whole stack. It stays on the screen after its waits have ended.
#include "analysis/fold.h"
#include "present/explain.h"
#include "ui/views/goroutines.h"
#include "ui/views/lines.h"

static void add_time(struct view *view, const struct scene *scene)
{
    struct phrase line = {0};
    struct row_list waits = {0};

    if (view->outer && view->outer->type == &view_goroutines)
        goroutines_explain_selected(&line, view, scene);
    else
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

static void add_frames(struct view *view, const struct stack *stack, bool is_unfolded)
{
    size_t depth = stack_managed_depth(stack), folded = 0;
    struct phrase hint = {0};

    for (size_t i = 0; i < stack_depth(stack); i++) {
        const struct frame *frame = stack->frames[i];
        bool is_user = i < stack->user_count, is_machinery = fold_hides(stack, depth, i);
        bool is_own = frame_is_managed(frame) && !frame_is_in_library(frame) && !is_machinery;
        struct phrase line = {0};

        folded += is_machinery;
        if (is_machinery && !is_unfolded)
            continue;
        phrase_add(&line, "%s", text_chars(frame->name));
        frame_add_place(&line, frame, false);
        lines_add(view, is_user ? "   user  " : " kernel  ",
                  !is_user       ? STYLE_KERNEL
                  : is_machinery ? STYLE_DIM
                  : is_own       ? STYLE_STRONG
                                 : STYLE_PLAIN,
                  frame->file ? line.text : text_chars(frame->name));
    }
    if (!folded)
        return;
    phrase_add(&hint, "u %s the runtime's own %zu frames.", is_unfolded ? "folds" : "unfolds",
               folded);
    lines_add(view, "", STYLE_PLAIN, "");
    lines_add(view, " ", STYLE_DIM, hint.text);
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
    add_frames(view, stack, scene->unfolded);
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
