// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/views/view.h"

#include <stdio.h>
#include <string.h>

#include "present/explain.h"
#include "present/row_order.h"

struct view *view_create(const struct view_type *type)
{
    struct view *view = NEW(struct view);

    view->type = type;
    return view;
}

struct view *view_above(struct view *outer, const struct view_type *type)
{
    struct view *view = view_create(type);

    view->outer = outer;
    view->scope = outer->scope;
    return view;
}

struct view *view_open(struct view *outer, const struct view_type *type)
{
    const struct row *row = view_selection(outer);
    struct view *view = view_above(outer, type);

    view_move(outer, 0);
    view->scope = row_scope(row, outer->scope);
    row_describe(row, view->label, sizeof(view->label));
    if (row->wait) {
        view->cause = row->wait->cause;
        view->cause_key = row->key;
        cause_ref(&view->cause);
    }
    return view;
}

// The stacks of a CPU are not known, and one stack or function makes no graph.
static bool selects_threads(const struct view *view)
{
    const struct row *row = view_selection(view);

    return row && !row->cpu && !row->wait && !row->stall && view->type != &view_hot &&
           view->type != &view_causes && view->type != &view_columns;
}

struct scope view_subject(const struct view *view)
{
    return selects_threads(view) ? row_scope(view_selection(view), view->scope) : view->scope;
}

struct view *view_open_subject(struct view *outer, const struct view_type *type)
{
    return selects_threads(outer) ? view_open(outer, type) : view_above(outer, type);
}

struct view *view_close(struct view *view)
{
    struct view *outer = view->outer;

    cause_unref(&view->cause);
    interval_unref(view->link_interval);
    rows_deinit(&view->rows);
    rows_deinit(&view->pane.waits);
    if (view->type->release)
        view->type->release(view);
    free(view);
    return outer;
}

void view_invalidate(struct view *view)
{
    rows_clear(&view->rows);
    view->pane.owner = NULL;
    view->filled = false;
}

static bool is_wanted(const struct view *view, const struct scene *scene, const struct row *row)
{
    // What the user has opened is shown whatever it is.
    if (scene->hide_kernel && row->kernel && !view->scope.process_serial)
        return false;
    return !view->search[0] || row_matches(row, view->search);
}

static void drop_unwanted(struct view *view, const struct scene *scene)
{
    size_t kept = 0;
    bool hide_idle = scene->hide_idle && view->type->shows_waits && !view->scope.idle_key;

    view->hidden_idle = 0;
    if (!scene->hide_kernel && !hide_idle && !view->search[0])
        return;
    if (view->search[0])
        rows_explain(&view->rows, view->scope, 0, view->rows.count);
    VECTOR_FOR_EACH (row, &view->rows) {
        if (!is_wanted(view, scene, row))
            continue;
        if (hide_idle && row_is_idle(row))
            view->hidden_idle += row->folded == FOLDED_IDLE ? row->thread_count : 1;
        else
            view->rows.items[kept++] = *row;
    }
    view->rows.count = kept;
}

// A search selects a row with that name before one that only mentions it.
static bool is_to_select(const struct view *view, const struct row *row)
{
    if (view->pinned)
        return row->key == view->selected_key;
    return !view->search[0] || (row->name && strcasestr(row->name, view->search));
}

static void restore_selection(struct view *view)
{
    if (view->type->is_text || !view->rows.count)
        return;
    VECTOR_FOR_EACH (row, &view->rows) {
        if (is_to_select(view, row)) {
            view->selected = row - view->rows.items;
            return;
        }
    }
    view->selected = view->pinned ? MIN(view->selected, view->rows.count - 1) : 0;
    view->selected_key = view->rows.items[view->selected].key;
}

static void choose_columns(struct view *view, const struct scene *scene)
{
    struct column sort = view->layout.sort;

    view->layout.count = 0;
    view->type->choose_columns(&view->layout, scene);
    if (view->is_sorted_by_user)
        view->layout.sort = sort;
    else if (!scene->table.sort && view->type->shows_waits && view->type != &view_cgroups)
        view->reverse = scene->choices.sort[0] == '-';
}

void view_fill(struct view *view, const struct scene *scene, int width)
{
    const struct view_type *type = view->type;

    if (view->filled && view->width == width)
        return;
    view_invalidate(view);
    view->width = width;
    view->filled = true;
    view->rows.causes = &scene->causes;
    view->rows.has_whole_names = true;
    if (type->choose_columns)
        choose_columns(view, scene);
    if (scene->interval || type->needs_no_interval)
        type->fill(view, scene);
    drop_unwanted(view, scene);
    if (type->choose_columns)
        rows_sort(&view->rows, &view->layout.sort, view->reverse);
    if (type->arrange && !view->search[0])
        type->arrange(&view->rows, scene);
    restore_selection(view);
}

const struct row *view_selection(const struct view *view)
{
    return view->rows.count && !view->type->is_text ? &view->rows.items[view->selected] : NULL;
}

static size_t step(size_t from, long distance, size_t count)
{
    return (size_t)MAX(0, MIN((long)from + distance, (long)count - 1));
}

void view_move(struct view *view, long distance)
{
    if (view->type->is_text) {
        view->top = step(view->top, distance, view->rows.count);
    } else if (view->rows.count) {
        view->selected = step(view->selected, distance, view->rows.count);
        view->selected_key = view->rows.items[view->selected].key;
        view->pinned = true;
    }
}
