// SPDX-License-Identifier: GPL-2.0-or-later
// The processes of a command as bars in time, with their shares of its critical path.

#include "present/amount.h"
#include "present/step_words.h"
#include "ui/views/view.h"

#define FIGURES_WIDTH 16
#define MAX_INDENT 12

struct steps {
    struct critical_path path;
    bool is_total;
};

static void release(struct view *view)
{
    struct steps *steps = view->own;

    if (steps)
        critical_path_deinit(&steps->path);
    free(steps);
}

static void fill(struct view *view, const struct scene *scene)
{
    struct steps *steps = NEW(struct steps);

    release(view);
    view->own = steps;
    steps->is_total = scene->position.total;
    critical_path_init(&steps->path, scene->interval);
    VECTOR_FOR_EACH (life, &steps->path.lives)
        VECTOR_PUSH(&view->rows,
                    (struct row){life->process->serial, life_command(life), scene->interval,
                                 .process = life->process, .life = life});
}

static int bar_width(const struct view *view)
{
    return view->width / 3;
}

static void draw_heading(const struct view *view, struct pen pen)
{
    const struct steps *steps = view->own;

    pen_printf(&pen, STYLE_HEADING, "%7s %7s ", "PATH%", "LIVED");

    struct pen axis = pen_take(&pen, bar_width(view));
    pen_text(&axis, STYLE_HEADING, "0");
    pen_right(&axis, STYLE_HEADING, amount_duration(steps ? steps->path.wall_ns : UNKNOWN).text);
    pen_text(&pen, STYLE_HEADING,
             !steps || steps->is_total ? "  COMMAND" : "  ONE INTERVAL; T shows the whole run");
}

static void draw_row(const struct view *view, const struct row *row, struct pen pen)
{
    const struct critical_path *path = &((const struct steps *)view->own)->path;
    const struct life *life = row->life;
    struct life_bar bar = life_bar(path, life, bar_width(view));
    bool is_critical = life_is_critical(life);
    struct pen figures = pen_take(&pen, FIGURES_WIDTH), axis = pen_take(&pen, bar_width(view));

    pen_printf(&figures, is_critical ? STYLE_STRONG : STYLE_DIM, "%7s %7s",
               amount_percent(life->critical_ns, path->wall_ns).text,
               amount_duration(life->to_ns - life->from_ns).text);
    pen_take(&axis, bar.first);
    pen_glyphs(&axis, is_critical ? STYLE_ACCENT : STYLE_DIM, is_critical ? GLYPH_RUN : GLYPH_RULE,
               bar.end - bar.first);
    pen_take(&pen, 2 + (int)MIN(life->depth, MAX_INDENT));
    pen_text(&pen, is_critical ? STYLE_STRONG : STYLE_PLAIN, row->name);
}

static const struct view_type *inner(const struct row *row)
{
    (void)row;
    return &view_threads;
}

const struct view_type view_steps = {
    .title = "Steps",
    .empty = "The command is not in this span. T shows the whole run.",
    .fill = fill,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .inner = inner,
    .release = release,
    .shows_waits = true,
};
