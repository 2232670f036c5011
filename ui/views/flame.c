// SPDX-License-Identifier: GPL-2.0-or-later
// The flame graph: what it shows, and what keys and clicks do in it.
#include "ui/views/flame.h"

#include <limits.h>
#include <string.h>

#define WHEEL_LEVELS 3

static const struct flame_node *last_present(const struct flame *flame, const flame_trail *trail)
{
    for (size_t i = trail->count; i--;) {
        const struct flame_node *node = flame_find(flame, trail->items[i]);

        if (node)
            return node;
    }
    return flame->nodes[0];
}

static bool is_in_sight(const struct flame_view *graph, const struct flame_node *node)
{
    return flame_is_within(node, graph->zoom) || flame_is_within(graph->zoom, node);
}

static void follow_trails(struct flame_view *graph)
{
    graph->zoom = last_present(&graph->flame, &graph->zooms);
    graph->selected = last_present(&graph->flame, &graph->selection);
    if (!is_in_sight(graph, graph->selected))
        graph->selected = graph->zoom;
}

static void fill(struct view *view, const struct scene *scene)
{
    if (!view->own)
        view->own = NEW(struct flame_view);

    struct flame_view *graph = view->own;
    flame_deinit(&graph->flame);
    graph->matched[0] = '\0';
    if (!scene->interval)
        return;
    graph->query.scope = graph->widened ? view->outer->scope : view->scope;
    graph->query.without_kernel_threads = scene->hide_kernel && !graph->query.scope.process_serial;
    graph->query.folds = !scene->unfolded;
    flame_init(&graph->flame, scene->interval, &graph->query);
    follow_trails(graph);
}

static void release(struct view *view)
{
    struct flame_view *graph = view->own;

    if (!graph)
        return;
    flame_deinit(&graph->flame);
    VECTOR_FREE(&graph->selection);
    VECTOR_FREE(&graph->zooms);
    free(graph);
}

static void select_node(struct flame_view *graph, const struct flame_node *node)
{
    graph->selected = node;
    graph->selection.count = 0;
    for (uint32_t depth = 0; depth <= node->depth; depth++)
        VECTOR_PUSH(&graph->selection, 0);
    for (; node; node = node->parent)
        graph->selection.items[node->depth] = node->key;
}

// NULL for a leaf.
static const struct flame_node *widest_child(const struct flame_view *graph,
                                             const struct flame_node *parent)
{
    const struct flame_node *widest = NULL;

    for (size_t i = parent->index + 1; i < parent->index + parent->size;) {
        const struct flame_node *child = graph->flame.nodes[i];

        if (is_in_sight(graph, child) && (!widest || child->ns > widest->ns))
            widest = child;
        i += child->size;
    }
    return widest;
}

static void move_levels(struct view *view, int levels)
{
    struct flame_view *graph = view->own;
    const struct flame_node *node = graph->selected;

    for (; levels < 0 && node->parent; levels++)
        node = node->parent;
    for (; levels > 0 && node->size > 1; levels--)
        node = widest_child(graph, node);
    select_node(graph, node);
}

static void move_pages(struct view *view, int pages)
{
    move_levels(view, pages * MAX(1, view->body.height - 1));
}

static bool move_along(struct view *view, int direction, bool skip_narrow)
{
    struct flame_view *graph = view->own;
    const struct flame_node *zoom = graph->zoom;

    for (long i = (long)graph->selected->index + direction;
         i > zoom->index && i < zoom->index + zoom->size; i += direction) {
        const struct flame_node *node = graph->flame.nodes[i];

        if (node->depth != graph->selected->depth)
            continue;

        struct flame_extent extent = flame_view_extent(view, node);
        if (!skip_narrow || extent.x < extent.end) {
            select_node(graph, node);
            return true;
        }
    }
    return false;
}

static void move_to_any(struct view *view, int direction)
{
    move_along(view, direction, false);
}

static void move_to_drawn(struct view *view, int direction)
{
    if (!move_along(view, direction, true))
        move_to_any(view, direction);
}

// Forgets the zooms that `node` is not strictly inside.
static void zoom_out_of(struct flame_view *graph, const struct flame_node *node)
{
    for (; graph->zooms.count; graph->zooms.count--) {
        const struct flame_node *last =
            flame_find(&graph->flame, graph->zooms.items[graph->zooms.count - 1]);

        if (last && last != node && flame_is_within(node, last))
            break;
    }
    graph->zoom = last_present(&graph->flame, &graph->zooms);
}

static void zoom_in(struct view *view)
{
    struct flame_view *graph = view->own;

    zoom_out_of(graph, graph->selected);
    select_node(graph, graph->selected);
    graph->zoom = graph->selected;
    if (graph->zoom->parent)
        VECTOR_PUSH(&graph->zooms, graph->zoom->key);
}

// False if Esc is for the search, or for leaving.
static bool zoom_out(struct view *view)
{
    struct flame_view *graph = view->own;

    if (view->search[0] || !graph->zooms.count)
        return false;
    graph->zooms.count--;
    follow_trails(graph);
    return true;
}

static void move_to_match(struct view *view, int direction)
{
    struct flame_view *graph = view->own;
    size_t count = graph->flame.count;
    size_t at = graph->selected->index;

    for (size_t tried = 0; tried < count; tried++) {
        at = (at + (direction < 0 ? count - 1 : 1)) % count;

        const struct flame_node *node = graph->flame.nodes[at];
        if (flame_matches(node, view->search)) {
            if (!is_in_sight(graph, node))
                zoom_out_of(graph, node);
            select_node(graph, node);
            return;
        }
    }
}

static void next_kind(struct view *view)
{
    struct flame_view *graph = view->own;

    graph->query.kind = (graph->query.kind + 1) % FLAME_KIND_COUNT;
    view_invalidate(view);
}

static void toggle_idle(struct view *view)
{
    struct flame_view *graph = view->own;

    graph->query.without_idle = !graph->query.without_idle;
    view_invalidate(view);
}

static void toggle_width(struct view *view)
{
    struct flame_view *graph = view->own;

    graph->widened = !graph->widened;
    if (graph->widened) {
        memcpy(graph->row_label, view->label, sizeof(view->label));
        view->label[0] = '\0';
    } else {
        memcpy(view->label, graph->row_label, sizeof(view->label));
    }
    view_invalidate(view);
}

// False if it was not on the graph's lines.
static bool click(struct view *view, int x, int y)
{
    struct flame_view *graph = view->own;
    int line = y - view->body.top;

    if (line < 0 || line >= view->body.height)
        return false;
    FOR_EACH (node, graph->flame.nodes, graph->flame.count) {
        if ((*node)->depth != view->top + line)
            continue;

        struct flame_extent extent = flame_view_extent(view, *node);
        if (x < extent.x || x >= extent.end)
            continue;
        if (*node == graph->selected)
            zoom_in(view);
        else
            select_node(graph, *node);
        break;
    }
    return true;
}

// These come before the keys of the whole screen.
static const struct {
    int keys[2];
    void (*run)(struct view *view);
    void (*step)(struct view *view, int distance);
    int distance;
} handlers[] = {
    {{INPUT_UP, 'k'}, .step = move_levels, .distance = -1},
    {{INPUT_DOWN, 'j'}, .step = move_levels, .distance = 1},
    {{INPUT_WHEEL_UP}, .step = move_levels, .distance = -WHEEL_LEVELS},
    {{INPUT_WHEEL_DOWN}, .step = move_levels, .distance = WHEEL_LEVELS},
    {{INPUT_HOME}, .step = move_levels, .distance = -INT_MAX},
    {{INPUT_END}, .step = move_levels, .distance = INT_MAX},
    {{INPUT_PAGE_UP}, .step = move_pages, .distance = -1},
    {{INPUT_PAGE_DOWN}, .step = move_pages, .distance = 1},
    {{INPUT_LEFT}, .step = move_to_drawn, .distance = -1},
    {{INPUT_RIGHT}, .step = move_to_drawn, .distance = 1},
    {{'<'}, .step = move_to_any, .distance = -1},
    {{'>'}, .step = move_to_any, .distance = 1},
    {{'N'}, .step = move_to_match, .distance = -1},
    {{'n'}, .step = move_to_match, .distance = 1},
    {{INPUT_ENTER}, .run = zoom_in},
    {{'s'}, .run = next_kind},
    {{'i'}, .run = toggle_idle},
    {{'f'}, .run = toggle_width},
};

static bool handle(struct view *view, struct input input)
{
    const struct flame_view *graph = view->own;

    if (!graph->flame.count)
        return input.key == 'f';
    if (input.key == INPUT_CLICK)
        return click(view, input.x, input.y);
    FOR_EACH (handler, handlers, ARRAY_LEN(handlers)) {
        if (!input.key || (input.key != handler->keys[0] && input.key != handler->keys[1]))
            continue;
        if (handler->run)
            handler->run(view);
        else
            handler->step(view, handler->distance);
        return true;
    }
    return key_action(input.key) == ACTION_BACK && zoom_out(view);
}

static const char *selected_function(const struct view *view)
{
    const struct flame_view *graph = view->own;
    const struct flame_frame *frame = graph->flame.count ? &graph->selected->frame : NULL;

    return frame && (frame->role == FLAME_USER || frame->role == FLAME_KERNEL) ? frame->name : NULL;
}

const struct view_type view_flame = {
    .title = "Flame",
    .fill = fill,
    .draw = flame_view_draw,
    .handle = handle,
    .function = selected_function,
    .release = release,
    .redefines = {[ACTION_OPEN] = true,
                  [ACTION_STACKS] = true,
                  [ACTION_FLAME] = true,
                  [ACTION_SORT_RIGHT] = true},
    .needs_no_interval = true,
};
