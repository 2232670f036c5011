// SPDX-License-Identifier: GPL-2.0-or-later
// The root causes, worst first, each as a tree from its root to its victims.

#include "base/hash.h"
#include "ui/views/table.h"

#define FIGURES_WIDTH 17
#define NARROW 60

static void add_node(struct row_list *rows, struct row row, const struct cause_node *node)
{
    struct phrase name = {0};
    struct phrase doing = {0};

    explain_node_name(&name, node);
    explain_node(&doing, node);
    row.key = hash_mix(row.key, node->key);
    row.name = rows_keep(rows, name.text);
    row.why = rows_keep(rows, doing.text);
    row.node = arena_copy(&rows->arena, node, 1, sizeof(*node));
    row.depth = node->depth;
    row.branches = node->branches;
    VECTOR_PUSH(rows, row);
}

static void fill(struct view *view, const struct scene *scene)
{
    VECTOR_FOR_EACH (cause, &scene->causes.list) {
        struct cause_tree tree = cause_tree_build(&scene->causes, cause);
        struct phrase root = {0};
        struct row row = {.key = cause->key, .interval = scene->interval, .root_of = cause};

        explain_root(&root, &scene->causes, cause);
        row.name = rows_keep(&view->rows, root.text);
        VECTOR_PUSH(&view->rows, row);
        VECTOR_FOR_EACH (node, &tree)
            add_node(&view->rows, row, node);
        VECTOR_FREE(&tree);
    }
}

static void draw_heading(const struct view *view, struct pen pen)
{
    (void)view;
    if (pen.end >= NARROW)
        pen_printf(&pen, STYLE_HEADING, "%7s %7s  ", "STALLED", "THREADS");
    pen_text(&pen, STYLE_HEADING, "ROOT CAUSE, and below it who waits for it");
}

static void draw_row(const struct view *view, const struct row *row, struct pen pen)
{
    const struct root_cause *cause = row->root_of;
    const struct cause_node *node = row->node;
    struct pen figures = pen_take(&pen, pen.end >= NARROW ? FIGURES_WIDTH : 0);

    (void)view;
    pen_printf(&figures, node ? STYLE_PLAIN : STYLE_STRONG, "%7s %7zu",
               amount_duration(node ? node->ns : cause->stalled_ns).text,
               node ? node->thread_count : cause->victim_count);
    if (!node) {
        pen_text(&pen, style_of_root(cause), row->name);
        return;
    }
    table_draw_branches(&pen, row);
    pen_printf(&pen, STYLE_STRONG, "%s ", row->name);
    pen_text(&pen, node->link->cause.kind == KIND_QUEUED ? STYLE_QUEUED : STYLE_PLAIN, row->why);
}

const struct view_type view_causes = {
    .title = "Causes",
    .empty = "Nothing is stalled in this span. T shows the total, and [ steps back.",
    .empty_if_polled =
        "/proc shows no cause in this span, but can miss one. sudo perftop sees all.",
    .fill = fill,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
};
