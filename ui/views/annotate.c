// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/views/annotate.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "present/annotation_words.h"
#include "ui/views/lines.h"
#include "ui/views/table.h"

#define WIDTH_FOR_ADDRESSES 70
#define WIDTH_FOR_BYTES 110
#define WIDTH_FOR_SOURCE_AND_ADDRESSES 100
#define WIDTH_FOR_ALL 135
#define SOURCE_WIDTH 21
#define HOT_PERCENT 10
#define LINES_ABOVE_HOTTEST 8

struct annotate_view {
    char *function;
    pid_t pid;
    const struct annotation *annotation; // NULL until it comes
    bool has_sources;
};

// A row's key is its line's address, and its name what a search looks in.
static void fill(struct view *view, const struct scene *scene)
{
    const struct annotation *annotation = ((struct annotate_view *)view->own)->annotation;
    uint64_t most_weight = 0;

    (void)scene;
    if (!annotation)
        return;
    if (annotation->problem) {
        lines_add(view, " ", STYLE_WARNING, "It cannot be shown:");
        lines_add(view, " ", STYLE_PLAIN, annotation->problem->chars);
    }
    VECTOR_FOR_EACH (line, &annotation->lines) {
        struct annotation_words code = annotation_words_code(line);
        size_t size = strlen(code.text) + 1;
        char *name = memcpy(arena_alloc(&view->rows.arena, size, 1), code.text, size);

        if (!view->pinned && !view->search[0] && line->weight > most_weight) {
            most_weight = line->weight;
            view->selected_key = line->address;
            view->top = view->rows.count - MIN(view->rows.count, LINES_ABOVE_HOTTEST);
        }
        VECTOR_PUSH(&view->rows, (struct row){.key = line->address, .name = name});
    }
    view->pinned |= most_weight > 0;
}

static bool has_sources(const struct view *view)
{
    return ((struct annotate_view *)view->own)->has_sources;
}

static bool shows_addresses(const struct view *view)
{
    return view->width >=
           (has_sources(view) ? WIDTH_FOR_SOURCE_AND_ADDRESSES : WIDTH_FOR_ADDRESSES);
}

static bool shows_bytes(const struct view *view)
{
    return view->width >= (has_sources(view) ? WIDTH_FOR_ALL : WIDTH_FOR_BYTES);
}

static void draw_heading(const struct view *view, struct pen pen)
{
    pen_printf(&pen, STYLE_HEADING, " SHARE%% %s  OFFSET  %s%-*sINSTRUCTION",
               shows_addresses(view) ? "         ADDRESS" : "",
               shows_bytes(view) ? "BYTES                  " : "",
               has_sources(view) ? SOURCE_WIDTH + 1 : 0, has_sources(view) ? "SOURCE" : "");
}

static void draw_row(const struct view *view, const struct row *row, struct pen pen)
{
    const struct annotation *annotation = ((struct annotate_view *)view->own)->annotation;
    const struct annotation_line *line = annotation_line_at(annotation, row->key);
    char offset[24];

    if (!line) {
        lines_draw_row(view, row, pen);
        return;
    }
    enum style style = line->samples ? STYLE_RUN : STYLE_PLAIN;

    if (line->samples && line->weight >= annotation->weight / 100 * HOT_PERCENT)
        style = STYLE_ALARM;
    snprintf(offset, sizeof(offset), "+0x%" PRIx64,
             line->address - annotation->lines.items[0].address);
    pen_printf(&pen, style, " %6s ", annotation_words_share(annotation, line).text);
    if (shows_addresses(view))
        pen_printf(&pen, STYLE_DIM, "%16" PRIx64, line->address);
    pen_printf(&pen, STYLE_DIM, " %7s  ", offset);
    if (shows_bytes(view))
        pen_printf(&pen, STYLE_DIM, "%-22s ", annotation_words_bytes(line).text);
    if (has_sources(view)) {
        struct pen cell = pen_take(&pen, SOURCE_WIDTH);

        pen_tail(&cell, STYLE_ACCENT, annotation_words_source(line).text);
        pen_take(&pen, 1);
    }
    pen_text(&pen, line->patched ? STYLE_WARNING : style, row->name);
}

static void draw_above(struct band *band, enum style style, const char *text)
{
    struct pen pen = band_pen(band_take_top(band, band->height > 3), 0);

    pen_printf(&pen, style, " %s", text);
}

static void draw(struct view *view, struct band band)
{
    const struct annotation *annotation = ((struct annotate_view *)view->own)->annotation;

    if (!annotation) {
        draw_above(&band, STYLE_DIM, "Reading the function...");
        return;
    }
    draw_above(&band, STYLE_STRONG, annotation_words_summary(annotation).text);
    VECTOR_FOR_EACH (note, &annotation->notes)
        draw_above(&band, STYLE_WARNING, (*note)->chars);
    if (view->rows.count)
        table_draw(view, NULL, band);
    else
        draw_above(&band, STYLE_DIM, "Nothing matches. Esc ends the search.");
}

static void release(struct view *view)
{
    struct annotate_view *own = view->own;

    annotation_unref(own->annotation);
    free(own->function);
    free(own);
}

// Swallows the keys that open other views, which have no meaning for instructions and frames.
static bool handle(struct view *view, struct input input)
{
    return view->type->redefines[key_action(input.key)];
}

#define NOT_HERE                                                                                   \
    [ACTION_FLAME] = true, [ACTION_HOT] = true, [ACTION_FOLLOW] = true, [ACTION_STACKS] = true,    \
    [ACTION_LATENCY] = true, [ACTION_GROUP] = true, [ACTION_SORT_LEFT] = true,                     \
    [ACTION_SORT_RIGHT] = true, [ACTION_TOTAL] = true, [ACTION_OPEN] = true

static const struct view_type view_annotate = {
    .title = "Annotation",
    .empty = "",
    .fill = fill,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .draw = draw,
    .handle = handle,
    .release = release,
    .redefines = {NOT_HERE},
    .needs_no_interval = true,
};

static void fill_frames(struct view *view, const struct scene *scene)
{
    const struct stack *stack = view->cause.stack;

    (void)scene;
    for (size_t i = stack_depth(stack); i-- > 0;)
        VECTOR_PUSH(&view->rows,
                    (struct row){.key = i + 1, .name = text_chars(stack->frames[i]->name)});
}

static void draw_frame(const struct view *view, const struct row *row, struct pen pen)
{
    bool user = row->key <= view->cause.stack->user_count;

    pen_text(&pen, STYLE_ACCENT, user ? "   user  " : " kernel  ");
    pen_text(&pen, user ? STYLE_PLAIN : STYLE_KERNEL, row->name);
}

static const char *selected_frame(const struct view *view)
{
    const struct row *row = view_selection(view);

    return row ? row->name : NULL;
}

static const struct view_type view_choose_frame = {
    .title = "Frames",
    .empty = "",
    .fill = fill_frames,
    .heading = "FRAMES, innermost first. a annotates the selected one",
    .draw_row = draw_frame,
    .handle = handle,
    .function = selected_frame,
    .redefines = {NOT_HERE},
};

struct view *annotate_open(struct view *outer, const char *function, pid_t pid)
{
    struct view *view = view_above(outer, &view_annotate);
    struct annotate_view *own = NEW(struct annotate_view);

    *own = (struct annotate_view){.function = mem_strdup(function), .pid = pid};
    view->own = own;
    return view;
}

struct view *annotate_choose_frame(struct view *outer, const struct cause *cause)
{
    struct view *view = view_above(outer, &view_choose_frame);

    view->cause = *cause;
    cause_ref(cause);
    return view;
}

const char *annotate_function(const struct view *view, pid_t *pid)
{
    const struct annotate_view *own = view->type == &view_annotate ? view->own : NULL;

    *pid = own ? own->pid : 0;
    return own ? own->function : NULL;
}

void annotate_show(struct view *view, const struct annotation *annotation, bool paused)
{
    struct annotate_view *own = view->type == &view_annotate ? view->own : NULL;

    if (!own || !annotation || annotation == own->annotation ||
        (own->annotation && paused && (own->has_sources || !annotation_has_sources(annotation))))
        return;
    own->has_sources = annotation_has_sources(annotation);
    view_invalidate(view);
    annotation_unref(own->annotation);
    own->annotation = annotation_ref(annotation);
}
