// SPDX-License-Identifier: GPL-2.0-or-later
// What --region measured: each region with its threads, and then how long its passes were.
#include "present/region_table.h"
#include "ui/views/lines.h"

static void add_line(void *context, enum region_line kind, const char *line)
{
    struct view *view = context;

    // The heading does not scroll.
    if (kind == REGION_LINE_HEADING) {
        free(view->own);
        view->own = mem_strdup(line);
    } else {
        lines_add(view, " ", kind == REGION_LINE_REGION ? STYLE_STRONG : STYLE_PLAIN, line);
    }
}

static void fill(struct view *view, const struct scene *scene)
{
    const struct interval *interval = scene->interval;

    region_table_write(interval, true, MAX(view->width - 1, 1), add_line, view);
    FOR_EACH (region, interval->regions, interval->region_count) {
        struct phrase title = {0};

        phrase_add(&title, "Wall times of %s", text_chars(region->name));
        lines_add_histogram(view, title.text, STYLE_PLAIN, &region->passes.lengths);
    }
}

static void draw_heading(const struct view *view, struct pen pen)
{
    pen_text(&pen, STYLE_HEADING, " ");
    pen_text(&pen, STYLE_HEADING, view->own ? view->own : "REGION");
}

static void release(struct view *view)
{
    free(view->own);
}

const struct view_type view_regions = {
    .title = "Regions",
    .empty = "To measure a function, start perftop with --region FILE:FUNC.",
    .fill = fill,
    .draw_heading = draw_heading,
    .draw_row = lines_draw_row,
    .release = release,
    .is_text = true,
};
