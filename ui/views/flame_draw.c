// SPDX-License-Identifier: GPL-2.0-or-later
// Draws the flame graph: a heading, the frames with the root on top, and the selected one in words.
#include <stdio.h>
#include <string.h>

#include "base/printable.h"
#include "ui/views/flame.h"

#define KERNEL_MARK " [k]"
#define MAX_NAME_LINES 3

static const struct {
    enum glyph edge;
    enum style edge_style;
    enum style style;
} looks[KIND_COUNT] = {
    [KIND_BLOCKED] = {GLYPH_BLOCKED, STYLE_BLOCKED, STYLE_FRAME_BLOCKED},
    [KIND_QUEUED] = {GLYPH_QUEUED, STYLE_QUEUED, STYLE_FRAME_QUEUED},
    [KIND_RUN] = {GLYPH_RUN, STYLE_RUN, STYLE_FRAME_RUN},
};

struct flame_extent flame_view_extent(const struct view *view, const struct flame_node *node)
{
    const struct flame_node *zoom = ((const struct flame_view *)view->own)->zoom;
    uint64_t width = view->width;

    if (flame_is_within(zoom, node))
        return (struct flame_extent){0, view->width};
    if (!flame_is_within(node, zoom))
        return (struct flame_extent){0};

    // Both edges are rounded alike, so neighbours meet and a child never outgrows its parent.
    uint64_t start_ns = node->start_ns - zoom->start_ns;
    return (struct flame_extent){
        (int)MIN(width, scale_rounded(start_ns, width, zoom->ns)),
        (int)MIN(width, scale_rounded(start_ns + node->ns, width, zoom->ns))};
}

static bool is_stalled(const struct flame_node *node)
{
    return node->stalled_ns > node->ns / 2;
}

static enum style frame_style(const struct view *view, const struct flame_node *node)
{
    const struct flame_view *graph = view->own;
    bool idle = node->idle_ns > node->ns / 2;

    if (node == graph->selected)
        return STYLE_SELECTED;
    if (flame_matches(node, view->search))
        return STYLE_FRAME_MATCH;
    if (idle)
        return node->frame.role == FLAME_KERNEL ? STYLE_FRAME_IDLE_KERNEL : STYLE_FRAME_IDLE;

    enum style style = node->frame.role == FLAME_KERNEL ? STYLE_FRAME_KERNEL
                       : is_stalled(node)               ? STYLE_FRAME_STALLED
                                                        : looks[flame_main_kind(node)].style;
    return style + node->depth % 2;
}

// The first cell parts a frame from its neighbour, and tells its kind without colour.
static void draw_frame(const struct view *view, const struct flame_node *node,
                       struct flame_extent extent)
{
    struct pen pen = band_pen(view->body, (int)node->depth - (int)view->top);
    enum style style = frame_style(view, node);
    enum time_kind kind = flame_main_kind(node);

    pen_take(&pen, extent.x);
    pen = pen_take(&pen, extent.end - extent.x);
    if (pen_room(&pen) <= 0)
        return;

    bool stands_out = style == STYLE_SELECTED || style == STYLE_FRAME_MATCH;
    if (pen_room(&pen) > 1 || !stands_out)
        pen_glyphs(&pen, is_stalled(node) ? STYLE_STALLED : looks[kind].edge_style,
                   looks[kind].edge, 1);
    if (stands_out && flame_matches(node, view->search))
        pen_text(&pen, style, "*");
    if (node->estimated && pen_room(&pen) > 3)
        pen_text(&pen, style, "~");
    if (pen_room(&pen) > 1)
        pen_text(&pen, style, node->frame.name);
    if (node->frame.role == FLAME_KERNEL && pen_room(&pen) >= (int)strlen(KERNEL_MARK))
        pen_text(&pen, style, KERNEL_MARK);
    pen_spaces(&pen, style, pen_room(&pen));
}

// The next frame that is at least a column wide, from NULL to NULL. It skips whole subtrees, so a
// draw does not cost more as the graph grows.
static const struct flame_node *next_drawn(const struct view *view, const struct flame_node *last)
{
    const struct flame *flame = &((const struct flame_view *)view->own)->flame;

    for (size_t i = last ? last->index + 1 : 0; i < flame->count; i += flame->nodes[i]->size) {
        struct flame_extent extent = flame_view_extent(view, flame->nodes[i]);

        if (extent.x < extent.end)
            return flame->nodes[i];
    }
    return NULL;
}

static uint64_t matching_ns(const struct view *view)
{
    struct flame_view *graph = view->own;

    if (strcmp(graph->matched, view->search) != 0) {
        memcpy(graph->matched, view->search, sizeof(graph->matched));
        graph->matching_ns = flame_matching_ns(&graph->flame, view->search);
    }
    return graph->matching_ns;
}

// Returns how many levels lie below the last line.
static int draw_frames(struct view *view)
{
    const struct flame_view *graph = view->own;
    size_t height = MAX(1, view->body.height);
    size_t levels = graph->selected->depth + 1;

    for (const struct flame_node *node = NULL; (node = next_drawn(view, node));)
        levels = MAX(levels, (size_t)node->depth + 1);
    // Some of what the selected frame calls stays in sight.
    size_t last = MIN(levels, graph->selected->depth + 1 + height / 3);
    view->top = MAX(view->top, last > height ? last - height : 0);
    view->top = MIN(view->top, MIN(graph->selected->depth, levels > height ? levels - height : 0));

    for (const struct flame_node *node = NULL; (node = next_drawn(view, node));)
        if (node->depth >= view->top && node->depth < view->top + height)
            draw_frame(view, node, flame_view_extent(view, node));

    struct flame_extent extent = flame_view_extent(view, graph->selected);
    if (extent.x == extent.end) {
        extent.x = MIN(extent.x, view->width - 1);
        draw_frame(view, graph->selected, (struct flame_extent){extent.x, extent.x + 1});
    }
    return MAX(0, (int)levels - (int)(view->top + height));
}

static void draw_heading(const struct view *view, struct pen pen, int levels_below)
{
    const struct flame_view *graph = view->own;
    const struct flame *flame = &graph->flame;
    const struct flame_node *root = flame->nodes[0];
    char keys[96];

    pen_highlight(pen, STYLE_HEADING);
    pen_printf(&pen, STYLE_HEADING, " %s %s", flame_kind_name(graph->query.kind),
               amount_duration(root->ns).text);
    if (graph->query.without_idle)
        pen_printf(&pen, STYLE_HEADING, ", without %s idle",
                   amount_duration(flame->omitted_idle_ns).text);
    if (graph->query.without_kernel_threads)
        pen_text(&pen, STYLE_HEADING, ", no kernel threads");
    if (graph->zooms.count)
        pen_text(&pen, STYLE_HEADING,
                 graph->zoom->key == graph->zooms.items[graph->zooms.count - 1]
                     ? ", zoomed"
                     : ", the zoomed frame has no time now");
    if (view->search[0] && root->ns)
        pen_printf(&pen, STYLE_HEADING, ", %s%% match",
                   amount_percent(matching_ns(view), root->ns).text);
    if (view->top)
        pen_printf(&pen, STYLE_HEADING, ", %zu above", view->top);
    if (levels_below)
        pen_printf(&pen, STYLE_HEADING, ", %d below", levels_below);

    snprintf(keys, sizeof(keys), "  %s  s kind  i idle%s ",
             view->search[0] ? "n next match" : "Enter zoom",
             graph->widened ? (graph->row_label[0] ? "  f one row" : "")
                            : (view->label[0] ? "  f all rows" : ""));
    if (printable_width(keys) <= pen_room(&pen))
        pen_right(&pen, STYLE_HEADING, keys);
}

static void draw_figures(const struct flame_view *graph, struct pen pen)
{
    const struct flame_node *node = graph->selected;

    pen_printf(&pen, STYLE_STRONG, " %s%s  %s%%", node->estimated ? "~" : "",
               amount_duration(node->ns).text,
               amount_percent(node->ns, graph->flame.nodes[0]->ns).text);
    pen_text(&pen, STYLE_PLAIN, " of all");
    if (graph->zoom->parent && flame_is_within(node, graph->zoom))
        pen_printf(&pen, STYLE_PLAIN, ", %s%% of the zoom",
                   amount_percent(node->ns, graph->zoom->ns).text);
    for (enum time_kind kind = 0; kind < KIND_COUNT; kind++) {
        if (node->kind_ns[kind]) {
            pen_take(&pen, 2);
            pen_glyphs(&pen, is_stalled(node) ? STYLE_STALLED : looks[kind].edge_style,
                       looks[kind].edge, 1);
            pen_printf(&pen, STYLE_PLAIN, " %s %s", time_kind_name(kind),
                       amount_duration(node->kind_ns[kind]).text);
        }
    }
    if (node->idle_ns)
        pen_printf(&pen, STYLE_DIM, "  idle %s", amount_duration(node->idle_ns).text);
    if (node->estimated)
        pen_text(&pen, STYLE_WARNING, "  ~ estimated from samples");
}

// A long name takes more lines from the bottom of `band`.
static void draw_name(const struct flame_node *node, struct band *band)
{
    char *name =
        mem_printf("%s%s", node->frame.name, node->frame.role == FLAME_KERNEL ? KERNEL_MARK : "");
    int width = MAX(1, band->grid->width - 1);
    int most = MIN(MAX_NAME_LINES, (band->height + 2) / 4);
    int count = 0;

    for (const char *rest = name; *rest && count < most; count++)
        rest += wrap_length(rest, width);

    struct band lines = band_take_bottom(band, count);
    const char *rest = name;
    for (int line = 0; line < lines.height; line++) {
        struct pen pen = band_pen(lines, line);
        size_t length = line + 1 < lines.height ? wrap_length(rest, width) : strlen(rest);

        pen_take(&pen, 1);
        pen_printf(&pen, STYLE_ACCENT, "%.*s", (int)length, rest);
        rest += length;
    }
    free(name);
}

void flame_view_draw(struct view *view, struct band band)
{
    const struct flame_view *graph = view->own;
    struct pen heading = band_pen(band_take_top(&band, band.height > 1), 0);
    struct pen first = band_pen(band, 0);

    view->body = (struct band){band.grid, band.top, 0};
    if (!graph->flame.count) {
        pen_text(&first, STYLE_DIM, " Measuring the first interval...");
    } else if (!graph->flame.nodes[0]->ns) {
        draw_heading(view, heading, 0);
        pen_text(&first, STYLE_DIM, " No such time in this span. T shows the total.");
    } else {
        draw_figures(graph, band_pen(band_take_bottom(&band, band.height > 2), 0));
        draw_name(graph->selected, &band);
        view->body = band;
        draw_heading(view, heading, draw_frames(view));
    }
}
