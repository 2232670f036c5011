// SPDX-License-Identifier: GPL-2.0-or-later
// A screen as an array of cells. Everything draws here, so tests need no terminal.
//
// Text passes through base/printable.h on its way in, and nothing can be drawn outside the grid.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum style {
    STYLE_PLAIN,
    STYLE_DIM,
    STYLE_STRONG,
    STYLE_ACCENT,
    STYLE_WARNING, // without a colour: each of those stands for a state
    STYLE_ALARM,
    STYLE_RUN,
    STYLE_QUEUED,
    STYLE_BLOCKED,
    STYLE_STALLED,
    STYLE_OTHER, // of threads that are not watched
    STYLE_KERNEL,
    STYLE_HEADING,
    STYLE_SORTED,
    STYLE_SELECTED,
    STYLE_BADGE,
    // Each of these five is followed by a second shade, so that neighbours differ.
    STYLE_FRAME_BLOCKED,
    STYLE_FRAME_STALLED = STYLE_FRAME_BLOCKED + 2,
    STYLE_FRAME_QUEUED = STYLE_FRAME_STALLED + 2,
    STYLE_FRAME_RUN = STYLE_FRAME_QUEUED + 2,
    STYLE_FRAME_KERNEL = STYLE_FRAME_RUN + 2,
    STYLE_FRAME_IDLE = STYLE_FRAME_KERNEL + 2,
    STYLE_FRAME_IDLE_KERNEL,
    STYLE_FRAME_MATCH,
    STYLE_COUNT,
};

// Each has a plain ASCII stand-in.
enum glyph {
    GLYPH_RUN,
    GLYPH_QUEUED,
    GLYPH_BLOCKED,
    GLYPH_STALLED,
    GLYPH_METER,
    GLYPH_METER_OTHER,
    GLYPH_RULE,
    GLYPH_TRUNK,
    GLYPH_BRANCH,
    GLYPH_LAST_BRANCH,
    GLYPH_MORE,
    GLYPH_RISING,
    GLYPH_FALLING,
    GLYPH_LEVEL, // the first of GLYPH_LEVELS, from empty to full
};
#define GLYPH_LEVELS 8

struct cell {
    uint32_t code; // 0 in the right half of a wide character
    uint32_t mark; // a combining character, or 0
    uint32_t style;
};

// All zeros is an empty grid, for ASCII.
struct grid {
    struct cell *cells;
    int width;
    int height;
    bool unicode;
    bool cursor_shown;
    int cursor_x;
    int cursor_y;
};

// Also clears it.
void grid_reset(struct grid *grid, int width, int height);
void grid_deinit(struct grid *grid);

static inline struct cell *grid_line(const struct grid *grid, int y)
{
    return &grid->cells[(size_t)y * grid->width];
}

// Some whole lines of a grid.
struct band {
    struct grid *grid;
    int top;
    int height;
};

// Each cuts off as many of that many lines as there are.
struct band band_take_top(struct band *band, int height);
struct band band_take_bottom(struct band *band, int height);

// Writes along one line, and drops what does not fit.
struct pen {
    struct grid *grid;
    int y;
    int x;
    int end;
};

// A line outside the band gives a pen without room.
struct pen band_pen(struct band band, int line);
// Cuts off the next `width` cells, or as many as there are, as a pen of their own.
struct pen pen_take(struct pen *pen, int width);

static inline int pen_room(const struct pen *pen)
{
    return pen->end - pen->x;
}

// Text that is cut short ends in a mark that says so.
void pen_text(struct pen *pen, enum style style, const char *text);
// The same, but it is the start that is cut.
void pen_tail(struct pen *pen, enum style style, const char *text);
// Aligns to the right, and uses up the pen.
void pen_right(struct pen *pen, enum style style, const char *text);
void pen_printf(struct pen *pen, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void pen_glyphs(struct pen *pen, enum style style, enum glyph glyph, int count);
void pen_spaces(struct pen *pen, enum style style, int count);
// Restyles the rest of the pen's line without moving it. Bars keep their colours.
void pen_highlight(struct pen pen, enum style style);

// How many bytes of the text go on a line that wide, breaking between words where it can.
size_t wrap_length(const char *text, int width);
