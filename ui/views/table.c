// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/views/table.h"

#include <stdio.h>
#include <string.h>

#include "base/printable.h"

#define TITLE_SIZE 40
#define INDENT 3       // for each level of a tree
#define GAP 1          // after each column; in the heading it holds the sort arrow
#define WHY_PERCENT 43 // of the screen, so that the columns hold still as its words change
#define WHY_WIDTH 50
#define NARROW 50 // below it, WHY yields a little so that RUN% fits
#define LEAST_CLAUSE_WIDTH 14

// Numbers that are on the screen are never cut: their column grows.
static int needed_width(const struct view *view, const struct column *column, bool whole_text)
{
    size_t visible = MIN((size_t)view->body.height, view->rows.count - view->top);
    char title[TITLE_SIZE];
    struct amount buffer;

    column_title(column, title, sizeof(title));

    int width = MAX(printable_width(title), column->type->width);
    if (column->type->unit == UNIT_WHY)
        width = MAX(width, MIN(view->width * WHY_PERCENT / 100, WHY_WIDTH) -
                               (view->width < NARROW ? 2 : 0));
    for (size_t i = 0; i < visible; i++) {
        const struct row *row = &view->rows.items[view->top + i];
        int indent = column->type->unit == UNIT_TREE ? INDENT * row->depth : 0;
        const char *text = column_format(column, row, false, &buffer);

        // A folded row's name ends in its count.
        if (!column_is_text(column) || whole_text || (row->folded && text == row->name))
            width = MAX(width, indent + printable_width(text));
    }
    return width;
}

static int keep(const struct view *view, size_t index)
{
    const struct column *column = &view->layout.columns[index];

    return column_equal(column, &view->layout.sort) ? MAX(column->type->keep, 95)
                                                    : column->type->keep;
}

// Returns the room that is left, which is negative only beside a single column.
static int drop_columns(struct view *view, int room)
{
    struct placement *places = view->placements;

    for (size_t left = view->layout.count; room < 0 && left > 1; left--) {
        size_t least = MAX_COLUMNS;

        for (size_t i = 0; i < view->layout.count; i++)
            if (places[i].width && (least == MAX_COLUMNS || keep(view, i) <= keep(view, least)))
                least = i;
        if (least == MAX_COLUMNS)
            break;
        room += places[least].width + GAP;
        places[least].width = 0;
    }
    return room;
}

// Gives each column its place, leaving out those that matter least until the rest fit.
static void place_columns(struct view *view, int width)
{
    const struct layout *layout = &view->layout;
    int room = width;
    int x = 0;

    for (size_t i = 0; i < layout->count; i++) {
        view->placements[i].width = needed_width(view, &layout->columns[i], false);
        room -= view->placements[i].width + GAP;
    }
    room = drop_columns(view, room);
    for (size_t i = 0; i < layout->count; i++) {
        const struct column *column = &layout->columns[i];
        struct placement *place = &view->placements[i];

        if (place->width && column_is_text(column)) {
            int growth = MIN(room, needed_width(view, column, true) - place->width);

            place->width = MAX(1, place->width + growth);
            room -= growth;
        }
        place->x = x;
        x += place->width ? place->width + GAP : 0;
    }
}

static bool aligns_left(const struct column *column)
{
    return column_is_text(column) || column->type->unit == UNIT_SPLIT;
}

static void draw_heading(const struct view *view, struct pen pen)
{
    for (size_t i = 0; i < view->layout.count; i++) {
        const struct column *column = &view->layout.columns[i];
        bool sorted = column_equal(column, &view->layout.sort);
        enum style style = sorted ? STYLE_SORTED : STYLE_HEADING;
        char title[TITLE_SIZE];

        if (!view->placements[i].width)
            continue;

        struct pen cell = pen_take(&pen, view->placements[i].width + GAP);
        column_title(column, title, sizeof(title));
        pen_highlight(cell, style);
        if (!aligns_left(column))
            pen_take(&cell, pen_room(&cell) - GAP - printable_width(title));
        pen_text(&cell, style, title);
        pen_glyphs(&cell, style,
                   column_rises(column) != view->reverse ? GLYPH_RISING : GLYPH_FALLING, sorted);
    }
}

static void draw_split(struct pen *pen, const struct row *row)
{
    int cells[KIND_COUNT];

    if (pen_room(pen) < KIND_COUNT)
        return;
    split_cells(row->usage, row->interval->elapsed_ns, pen_room(pen), cells);
    pen_glyphs(pen, STYLE_RUN, GLYPH_RUN, cells[KIND_RUN]);
    pen_glyphs(pen, STYLE_QUEUED, GLYPH_QUEUED, cells[KIND_QUEUED]);
    pen_glyphs(pen, STYLE_BLOCKED, GLYPH_BLOCKED, cells[KIND_BLOCKED]);
}

void table_draw_branches(struct pen *pen, const struct row *row)
{
    for (unsigned level = 0; level < row->depth; level++) {
        bool goes_on = row->branches >> level & 1;
        struct pen step = pen_take(pen, INDENT);

        if (level + 1 < row->depth) {
            pen_glyphs(&step, STYLE_DIM, GLYPH_TRUNK, goes_on);
        } else {
            pen_glyphs(&step, STYLE_DIM, goes_on ? GLYPH_BRANCH : GLYPH_LAST_BRANCH, 1);
            pen_glyphs(&step, STYLE_DIM, GLYPH_RULE, 1);
        }
    }
}

// What is zero, unknown or gone recedes, so that the eye finds what happened.
static enum style cell_style(const struct column *column, const struct row *row)
{
    static const enum style tones[] = {
        [TONE_CALM] = STYLE_DIM,         [TONE_WAITING] = STYLE_PLAIN,
        [TONE_QUEUED] = STYLE_QUEUED,    [TONE_STALLED] = STYLE_STRONG,
        [TONE_DEADLOCKED] = STYLE_ALARM,
    };
    struct value value = column_value(column, row);
    enum unit unit = column->type->unit;

    if (unit == UNIT_WHY)
        return tones[row->tone];
    if (column_is_text(column) && value.text && value.text == row->name && unit != UNIT_PATH) {
        if (row_was_struck(row))
            return STYLE_STRONG;
        if (row->state == 'X' || row->state == 'Z')
            return STYLE_DIM;
        if (row->kernel)
            return STYLE_KERNEL;
        if (row_is_idle(row))
            return STYLE_DIM;
        return row->usage && row->usage->run_ns ? STYLE_STRONG : STYLE_PLAIN;
    }
    if (unit == UNIT_LETTER)
        return value.number == 'R' ? STYLE_RUN : value.number == 'D' ? STYLE_ALARM : STYLE_DIM;
    if (column_is_text(column))
        return unit == UNIT_PATH ? STYLE_DIM : STYLE_PLAIN;
    if (value.number == UNKNOWN || (!value.number && unit != UNIT_ID))
        return STYLE_DIM;
    return value.estimated ? STYLE_WARNING : STYLE_PLAIN;
}

// Leaves out the last clause if next to nothing of it would fit, in place of cutting it short.
static void draw_clauses(struct pen *pen, enum style style, const char *text)
{
    char kept[WHY_WIDTH * 8];

    snprintf(kept, sizeof(kept), "%s", text);

    char *comma = strrchr(kept, ',');
    if (comma && printable_width(text) > pen_room(pen)) {
        *comma = '\0';
        if (printable_width(kept) + LEAST_CLAUSE_WIDTH > pen_room(pen))
            text = kept;
    }
    pen_text(pen, style, text);
}

static void draw_cell(struct pen pen, const struct column *column, const struct row *row)
{
    enum style style = cell_style(column, row);
    enum unit unit = column->type->unit;
    struct amount buffer;
    const char *text = column_format(column, row, false, &buffer);

    if (unit == UNIT_TREE)
        table_draw_branches(&pen, row);
    if (unit == UNIT_SPLIT && row->usage)
        draw_split(&pen, row);
    else if (unit == UNIT_WHY)
        draw_clauses(&pen, style, text);
    else if (unit == UNIT_PATH || (unit == UNIT_TREE && !row->depth))
        pen_tail(&pen, style, text);
    else if (aligns_left(column))
        pen_text(&pen, style, text);
    else
        pen_right(&pen, style, text);
}

static void draw_row(const struct view *view, const struct row *row, struct pen pen)
{
    for (size_t i = 0; i < view->layout.count; i++) {
        if (view->placements[i].width) {
            draw_cell(pen_take(&pen, view->placements[i].width), &view->layout.columns[i], row);
            pen_take(&pen, GAP);
        }
    }
}

static void sort_by(struct view *view, size_t index, bool reverse)
{
    view->layout.sort = view->layout.columns[index];
    view->reverse = reverse;
    view_invalidate(view);
}

// Columns that did not fit take their turn too: sorting by one brings it onto the screen.
void table_sort_next(struct view *view, int direction)
{
    size_t count = view->layout.count;
    size_t at = 0;

    if (!count)
        return;
    while (at + 1 < count && !column_equal(&view->layout.columns[at], &view->layout.sort))
        at++;
    sort_by(view, (at + (direction < 0 ? count - 1 : 1)) % count, false);
}

void table_sort_at(struct view *view, int x)
{
    for (size_t i = 0; i < view->layout.count; i++) {
        const struct placement *place = &view->placements[i];

        if (place->width && x >= place->x && x < place->x + place->width + GAP)
            sort_by(view, i,
                    column_equal(&view->layout.columns[i], &view->layout.sort) && !view->reverse);
    }
}

static void scroll_to_selection(struct view *view, size_t height)
{
    if (!view->type->is_text) {
        view->top = MIN(view->top, view->selected);
        if (height && view->selected >= view->top + height)
            view->top = view->selected - height + 1;
    }
    view->top = MIN(view->top, view->rows.count > height ? view->rows.count - height : 0);
}

static void draw_emptiness(const struct view *view, const struct scene *scene, struct pen pen)
{
    pen_take(&pen, 1);
    if (!scene->interval)
        pen_text(&pen, STYLE_DIM, "Measuring the first interval...");
    else if (view->search[0])
        pen_printf(&pen, STYLE_DIM, "Nothing matches '%s'. Esc ends the search.", view->search);
    else if (view->type->shows_waits && (scene->hide_idle || scene->hide_kernel))
        pen_text(&pen, STYLE_DIM, "Nothing to show. K and i bring back hidden rows.");
    else
        pen_text(&pen, STYLE_DIM, view->type->empty);
}

void table_draw(struct view *view, const struct scene *scene, struct band band)
{
    const struct view_type *type = view->type;
    struct pen heading = band_pen(band_take_top(&band, band.height > 1), 0);

    view->body = band;
    scroll_to_selection(view, band.height);
    if (layout_has_unit(&view->layout, UNIT_WHY))
        rows_explain(&view->rows, view->scope, view->top, band.height);
    if (view->rows.count && view->rows.items->wait)
        wait_rows_tell_apart(view->rows.items + view->top,
                             MIN(view->rows.count - view->top, (size_t)band.height));
    if (type->choose_columns)
        place_columns(view, band.grid->width);
    pen_highlight(heading, STYLE_HEADING);
    if (type->heading)
        pen_printf(&heading, STYLE_HEADING, " %s", type->heading);
    else
        (type->draw_heading ?: draw_heading)(view, heading);
    if (type->heading && type->is_text && view->rows.count > (size_t)band.height)
        pen_text(&heading, STYLE_HEADING, "  PgDn shows more");
    if (!view->rows.count)
        draw_emptiness(view, scene, band_pen(band, 0));
    for (int line = 0; line < band.height && view->top + line < view->rows.count; line++) {
        const struct row *row = &view->rows.items[view->top + line];

        (type->draw_row ?: draw_row)(view, row, band_pen(band, line));
        if (row == view_selection(view))
            pen_highlight(band_pen(band, line), STYLE_SELECTED);
    }
}
