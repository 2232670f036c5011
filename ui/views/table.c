// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/views/table.h"

#include <stdio.h>
#include <string.h>

#include "base/printable.h"

#define TITLE_SIZE 40
#define INDENT 3               // for each level of a tree
#define GAP 1                  // after each column; in the heading it holds the sort arrow
#define LIMITED_MEMORY_KEEP 84 // above STALL%
#define WHY_PERCENT 43         // of the screen, so that the columns hold still as its words change
#define WHY_WIDTH 47
// From this width on, WHY leaves room for a counter and for titles.
#define MIDDLE 100
#define BESIDE_WHY 65
#define TITLED_WIDTH 22
#define FIRST_COUNTER_KEEP 79
#define NEARLY_FULL 0.9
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
        width = MAX(width, MIN(view->width < MIDDLE ? view->width * WHY_PERCENT / 100
                                                    : view->width - BESIDE_WHY,
                               WHY_WIDTH) -
                               (view->width < NARROW ? 2 : 0));
    for (size_t i = 0; i < visible; i++) {
        const struct row *row = &view->rows.items[view->top + i];
        const char *text = column_format(column, row, false, &buffer);
        int indent = text == row->name ? INDENT * row->depth : 0;

        // A folded row's name ends in its count.
        if (!column_is_text(column) || whole_text || (row->folded && text == row->name))
            width = MAX(width, indent + printable_width(text));
        else if (text == row->name && row->process && (indent || view->width >= MIDDLE))
            width = MAX(width, MIN(indent + printable_width(text), TITLED_WIDTH + indent / 2));
    }
    return width;
}

// The one that stays longest: IPC, or else the first event.
static const struct column *chief_counter(const struct layout *layout)
{
    const struct column *chief = NULL;

    FOR_EACH (column, layout->columns, layout->count)
        if (column->type->name ? !strcmp(column->name, "ipc") : !chief)
            chief = column;
    return chief;
}

static bool has_memory_limit(const struct view *view)
{
    VECTOR_FOR_EACH (row, &view->rows)
        if (row->group && row->group->of[GROUP_MEMORY_LIMIT] != UNKNOWN)
            return true;
    return false;
}

static int keep(const struct view *view, size_t index)
{
    const struct column *column = &view->layout.columns[index];

    if (column_equal(column, &view->layout.sort))
        return MAX(column->type->keep, 95);
    if (view->layout.favourite && !strcmp(view->layout.favourite, column->name))
        return MAX(column->type->keep, 94);
    if (column->type->use_unit == UNIT_BYTES && has_memory_limit(view))
        return LIMITED_MEMORY_KEEP;
    return column == chief_counter(&view->layout) ? FIRST_COUNTER_KEEP : column->type->keep;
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
            // A title may be as long as a command line, and must leave room for the rest.
            bool is_name = !strcmp(column->name, "command");
            int growth = MIN(is_name ? MIN(room, MAX(room / 2, 4)) : room,
                             needed_width(view, column, true) - place->width);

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

static bool is_stalled(const struct row *row)
{
    return time_matters(row->stalls.stalled_ns, row->interval->elapsed_ns);
}

static void draw_split(struct pen *pen, const struct row *row)
{
    int cells[KIND_COUNT];

    if (pen_room(pen) < KIND_COUNT)
        return;
    split_cells(row->usage, row->interval->elapsed_ns, pen_room(pen), cells);
    pen_glyphs(pen, STYLE_RUN, GLYPH_RUN, cells[KIND_RUN]);
    pen_glyphs(pen, STYLE_QUEUED, GLYPH_QUEUED, cells[KIND_QUEUED]);

    // One stalled thread among a hundred idle ones still gets a cell.
    int stalled = (int)MIN(
        scale_rounded(row->stalls.stalled_ns, cells[KIND_BLOCKED], MAX(row->usage->blocked_ns, 1)),
        (uint64_t)cells[KIND_BLOCKED]);
    if (!stalled && cells[KIND_BLOCKED] && is_stalled(row))
        stalled = 1;
    pen_glyphs(pen, STYLE_STALLED, GLYPH_STALLED, stalled);
    pen_glyphs(pen, STYLE_DIM, GLYPH_BLOCKED, cells[KIND_BLOCKED] - stalled);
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
        [TONE_QUEUED] = STYLE_QUEUED,    [TONE_STALLED] = STYLE_STALLED,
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
        return value.number == 'R' ? STYLE_RUN : value.number == 'D' ? STYLE_STALLED : STYLE_DIM;
    if (column_is_text(column))
        return unit == UNIT_PATH ? STYLE_DIM : STYLE_PLAIN;
    if (value.number == UNKNOWN || (!value.number && unit != UNIT_ID))
        return STYLE_DIM;
    if (unit == UNIT_USE && (double)value.number >= NEARLY_FULL * (double)value.limit)
        return STYLE_ALARM;
    if (unit != UNIT_SHARE)
        return STYLE_PLAIN;
    if (!time_matters(value.number, row->interval->elapsed_ns))
        return STYLE_DIM;
    return !strcmp(column->name, "stalled")  ? STYLE_STALLED
           : !strcmp(column->name, "queued") ? STYLE_QUEUED
           : !strcmp(column->name, "run")    ? STYLE_RUN
                                             : STYLE_PLAIN;
}

// Leaves out the last clause if next to nothing of it would fit, in place of cutting it short.
static void draw_clauses(struct pen *pen, enum style style, const char *text)
{
    char kept[WHY_WIDTH * 8];

    snprintf(kept, sizeof(kept), "%s", text);

    // An address says less than whatever follows it.
    char *address = strstr(kept, " 0x");
    if (address && printable_width(text) > pen_room(pen)) {
        const char *rest = address + 1 + strcspn(address + 1, " ,");

        memmove(address, rest, strlen(rest) + 1);
        pen_text(pen, style, kept);
        return;
    }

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

    if (text == row->name)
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
    view->is_sorted_by_user = true;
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

bool table_sort_by_name(struct view *view, const char *names)
{
    for (size_t i = 0; i < view->layout.count; i++) {
        if (columns_have(names, view->layout.columns[i].name)) {
            sort_by(view, i, false);
            return true;
        }
    }
    return false;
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
    else if (scene->session->is_polled && view->type->empty_if_polled)
        pen_text(&pen, STYLE_DIM, view->type->empty_if_polled);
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
