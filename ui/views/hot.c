// SPDX-License-Identifier: GPL-2.0-or-later
// The functions that a row's running time went to.
#include "base/hash.h"
#include "present/hot_figures.h"
#include "ui/views/view.h"

// A row keeps its figures in `label`. Its `depth` is 1 for a function of the kernel.
static void add_row(struct view *view, const struct hot *hot, const struct hot_function *function)
{
    struct hot_figures figures = hot_figures(hot, function);

    VECTOR_PUSH(&view->rows,
                (struct row){
                    .key = function ? hash_mix(function->name->hash, function->kernel) : 1,
                    .name = function ? function->name->chars : "[no stack]",
                    .label = arena_copy(&view->rows.arena, figures.text, 1, sizeof(figures.text)),
                    .why = "",
                    .depth = function && function->kernel,
                });
}

static void fill(struct view *view, const struct scene *scene)
{
    struct hot hot;

    hot_init(&hot, scene->interval, view->scope, !scene->unfolded);

    bool owes_unsampled = hot.unsampled_ns > 0;
    VECTOR_FOR_EACH (function, &hot.functions) {
        if (owes_unsampled && (function->self_ns < hot.unsampled_ns)) {
            add_row(view, &hot, NULL);
            owes_unsampled = false;
        }
        add_row(view, &hot, function);
    }
    if (owes_unsampled && hot.functions.count)
        add_row(view, &hot, NULL);
    hot_deinit(&hot);
}

static void draw_row(const struct view *view, const struct row *row, struct pen pen)
{
    (void)view;
    pen_printf(&pen, STYLE_RUN, " %s", row->label);
    pen_text(&pen, STYLE_PLAIN, row->name);
    if (row->depth)
        pen_text(&pen, STYLE_DIM, " [k]");
}

static const char *selected_function(const struct view *view)
{
    const struct row *row = view_selection(view);

    return row && row->key != 1 ? row->name : NULL;
}

const struct view_type view_hot = {
    .title = "Functions",
    .empty = "No samples in this span. While live, F turns sampling on or off.",
    .fill = fill,
    .heading = HOT_HEADING "FUNCTION, estimated from samples",
    .draw_row = draw_row,
    .function = selected_function,
};
