// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/term/grid.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/mem.h"
#include "base/printable.h"

static const struct {
    uint32_t unicode;
    char ascii;
} glyphs[GLYPH_LEVEL + GLYPH_LEVELS] = {
    [GLYPH_RUN] = {U'█', '#'},
    [GLYPH_QUEUED] = {U'▒', '+'},
    [GLYPH_BLOCKED] = {U'░', '.'},
    [GLYPH_STALLED] = {U'▓', '!'},
    [GLYPH_METER] = {U'■', '|'},
    [GLYPH_METER_OTHER] = {U'□', ':'},
    [GLYPH_RULE] = {U'─', '-'},
    [GLYPH_TRUNK] = {U'│', '|'},
    [GLYPH_BRANCH] = {U'├', '|'},
    [GLYPH_LAST_BRANCH] = {U'└', '`'},
    [GLYPH_MORE] = {U'…', '>'},
    [GLYPH_RISING] = {U'▲', '^'},
    [GLYPH_FALLING] = {U'▼', 'v'},
    [GLYPH_LEVEL] = {U'▁', '_'},
    {U'▂', '.'},
    {U'▃', ':'},
    {U'▄', '-'},
    {U'▅', '='},
    {U'▆', '+'},
    {U'▇', '*'},
    {U'█', '#'},
};

void grid_reset(struct grid *grid, int width, int height)
{
    size_t count = (size_t)width * height;

    if (!grid->cells || width != grid->width || height != grid->height)
        grid->cells = mem_resize(grid->cells, count + 1, sizeof(*grid->cells));
    grid->width = width;
    grid->height = height;
    grid->cursor_shown = false;
    FOR_EACH (cell, grid->cells, count)
        *cell = (struct cell){.code = ' '};
}

void grid_deinit(struct grid *grid)
{
    free(grid->cells);
    *grid = (struct grid){0};
}

struct band band_take_top(struct band *band, int height)
{
    struct band taken = {band->grid, band->top, MAX(0, MIN(height, band->height))};

    band->top += taken.height;
    band->height -= taken.height;
    return taken;
}

struct band band_take_bottom(struct band *band, int height)
{
    height = MAX(0, MIN(height, band->height));
    band->height -= height;
    return (struct band){band->grid, band->top + band->height, height};
}

struct pen band_pen(struct band band, int line)
{
    if (line < 0 || line >= band.height)
        return (struct pen){.grid = band.grid};
    return (struct pen){.grid = band.grid, .y = band.top + line, .end = band.grid->width};
}

struct pen pen_take(struct pen *pen, int width)
{
    struct pen taken = *pen;

    pen->x += MAX(0, MIN(width, pen_room(pen)));
    taken.end = pen->x;
    return taken;
}

static void repeat(struct pen *pen, enum style style, uint32_t code, int count)
{
    for (; count > 0 && pen->x < pen->end; count--)
        grid_line(pen->grid, pen->y)[pen->x++] = (struct cell){.code = code, .style = style};
}

void pen_glyphs(struct pen *pen, enum style style, enum glyph glyph, int count)
{
    repeat(pen, style, pen->grid->unicode ? glyphs[glyph].unicode : (uint32_t)glyphs[glyph].ascii,
           count);
}

void pen_spaces(struct pen *pen, enum style style, int count)
{
    repeat(pen, style, ' ', count);
}

static void write_fitting(struct pen *pen, enum style style, const char *text)
{
    struct cell *last = NULL;

    while (*text && pen->end) {
        int width;
        uint32_t code = printable_next(&text, &width);

        if (width > pen_room(pen))
            return;
        if (width) {
            last = &grid_line(pen->grid, pen->y)[pen->x];
            repeat(pen, style, code, 1);
            repeat(pen, style, 0, width - 1);
        } else if (last && !last->mark) {
            last->mark = code;
        }
    }
}

void pen_text(struct pen *pen, enum style style, const char *text)
{
    if (printable_width(text) <= pen_room(pen)) {
        write_fitting(pen, style, text);
    } else if (pen_room(pen) > 0) {
        struct pen start = pen_take(pen, pen_room(pen) - 1);

        write_fitting(&start, style, text);
        pen_spaces(&start, style, 1);
        pen_glyphs(pen, style, GLYPH_MORE, 1);
    }
}

void pen_tail(struct pen *pen, enum style style, const char *text)
{
    int excess = printable_width(text) - pen_room(pen);

    if (excess > 0) {
        pen_glyphs(pen, style, GLYPH_MORE, 1);
        for (int width; excess >= 0 && *text; excess -= width)
            printable_next(&text, &width);
    }
    write_fitting(pen, style, text);
}

void pen_right(struct pen *pen, enum style style, const char *text)
{
    pen_take(pen, pen_room(pen) - printable_width(text));
    pen_text(pen, style, text);
}

void pen_printf(struct pen *pen, enum style style, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    pen_text(pen, style, text);
}

void pen_highlight(struct pen pen, enum style style)
{
    for (; pen.x < pen.end; pen.x++) {
        struct cell *cell = &grid_line(pen.grid, pen.y)[pen.x];
        bool is_bar = false;

        for (int glyph = GLYPH_RUN; glyph <= GLYPH_BLOCKED; glyph++)
            is_bar |= cell->code == glyphs[glyph].unicode;
        if (!is_bar)
            cell->style = style;
    }
}

size_t wrap_length(const char *text, int width)
{
    const char *space = NULL;
    const char *at = text;

    for (int next; *at; width -= next) {
        const char *start = at;

        if (*at == ' ' && at != text)
            space = at;
        printable_next(&at, &next);
        if (next > width && start != text)
            return (space ? space : start) - text;
    }
    return at - text;
}
