// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/views/lines.h"

#include <string.h>

#include "present/explain.h"

#define MIN_WRAP_WIDTH 20
#define MAX_BAR_WIDTH 40
#define BAR_LABEL_WIDTH 30

// A line's row keeps its style in `state`, and the length of its label in `depth`.
void lines_add(struct view *view, const char *label, enum style style, const char *text)
{
    int indent = (int)strlen(label);
    int width = MAX(view->width - indent, MIN_WRAP_WIDTH);

    do {
        size_t length = wrap_length(text, width);
        char *line = arena_alloc(&view->rows.arena, indent + length + 1, 1);

        memset(line, ' ', indent);
        memcpy(line, label, strnlen(label, indent));
        memcpy(line + indent, text, length);
        VECTOR_PUSH(&view->rows, (struct row){.name = line, .depth = indent, .state = (char)style});
        text += length + strspn(text + length, " ");
        label = "";
    } while (*text);
}

void lines_add_section(struct view *view, const char *title)
{
    if (view->rows.count)
        lines_add(view, "", STYLE_PLAIN, "");
    lines_add(view, " ", STYLE_STRONG, title);
}

// Bucket 0 stands alone, and the others pair up into octaves.
static uint64_t octave_count(const struct histogram *histogram, unsigned octave)
{
    unsigned second = 2 * octave;

    return (octave ? histogram->buckets[second - 1] : 0) +
           (second < HISTOGRAM_BUCKETS ? histogram->buckets[second] : 0);
}

void lines_add_histogram(struct view *view, const char *title, enum style style,
                         const struct histogram *histogram)
{
    int width = MAX(1, MIN(view->width - BAR_LABEL_WIDTH, MAX_BAR_WIDTH));
    unsigned first = HISTOGRAM_BUCKETS;
    unsigned last = 0;
    uint64_t most = 0;

    for (unsigned octave = 0; octave <= HISTOGRAM_BUCKETS / 2; octave++) {
        if (octave_count(histogram, octave)) {
            first = MIN(first, octave);
            last = octave;
            most = MAX(most, octave_count(histogram, octave));
        }
    }
    if (most)
        lines_add_section(view, title);
    for (unsigned octave = first; octave <= last; octave++) {
        uint64_t count = octave_count(histogram, octave);
        uint64_t start_ns = histogram_bucket_start_ns(octave ? 2 * octave - 1 : 0);
        struct phrase label = {0};
        struct phrase bar = {0};

        phrase_add(&label, "   from %7s %7s ", amount_duration(start_ns).text,
                   amount_count(count).text);
        for (uint64_t i = MAX(scale_rounded(count, width, most), (uint64_t)(count > 0)); i; i--)
            phrase_add(&bar, "#");
        lines_add(view, label.text, style, bar.text);
    }
}

void lines_draw_row(const struct view *view, const struct row *row, struct pen pen)
{
    (void)view;
    pen_printf(&pen, STYLE_ACCENT, "%.*s", row->depth, row->name);
    pen_text(&pen, (enum style)row->state, row->name + row->depth);
}
