// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/app/timeline.h"

#include <stdio.h>
#include <string.h>

#include "base/mem.h"
#include "present/amount.h"
#include "ui/term/keys.h"

#define LABEL_WIDTH 9
#define SCALE_WIDTH 10
#define MIN_GRAPH_WIDTH 16
#define MIN_SCREEN_HEIGHT 18
#define THOUSANDTHS 1000
// A spike rises above the median by this many threads, and by this part of the way to the highest.
#define LEAST_SPIKE 0.1F
#define SPIKE_PART 4

static float runnable(const struct activity *activity)
{
    return activity->runnable;
}

static float stalled(const struct activity *activity)
{
    return activity->stalled;
}

static const struct graph {
    const char *label;
    enum style style;
    float (*threads)(const struct activity *activity);
} graphs[] = {{"runnable", STYLE_RUN, runnable}, {"stalled", STYLE_STALLED, stalled}};

// A column holds many intervals, or shares one with its neighbours.
static struct source_range column_range(const struct timeline *timeline, int column, int width)
{
    uint64_t first = timeline->range.count * column / width;
    uint64_t end = timeline->range.count * (column + 1) / width;

    return (struct source_range){timeline->range.first + first, MAX(end - first, 1)};
}

static bool holds(struct source_range range, uint64_t index)
{
    return index >= range.first && index - range.first < range.count;
}

struct peak {
    float threads; // negative if no interval's is known
    uint64_t index;
};

// The peak and not the mean, so that a short incident stays in sight in a long recording.
static struct peak find_peak(const struct timeline *timeline, const struct graph *graph,
                             struct source_range range)
{
    struct peak peak = {-1, range.first};

    for (uint64_t index = range.first; holds(range, index); index++) {
        const struct activity *activity = timeline->source->ops->activity(timeline->source, index);

        if (activity && graph->threads(activity) > peak.threads)
            peak = (struct peak){graph->threads(activity), index};
    }
    return peak;
}

static void draw_graph(const struct timeline *timeline, const struct graph *graph, struct pen pen)
{
    float highest = find_peak(timeline, graph, timeline->range).threads;
    struct pen label = pen_take(&pen, LABEL_WIDTH);
    int width = pen_room(&pen) - SCALE_WIDTH;

    pen_text(&label, STYLE_DIM, graph->label);
    for (int column = 0; column < width; column++) {
        float threads = find_peak(timeline, graph, column_range(timeline, column, width)).threads;
        float share = highest > 0 ? threads / highest : 0;

        if (threads < 0)
            pen_text(&pen, STYLE_DIM, "?");
        else
            pen_glyphs(&pen, graph->style, GLYPH_LEVEL + (int)(share * (GLYPH_LEVELS - 1) + 0.5F),
                       1);
    }
    pen_printf(&pen, STYLE_DIM, " max %s",
               amount_ratio(highest < 0 ? UNKNOWN : (uint64_t)MIN(highest * THOUSANDTHS, 1e18F),
                            THOUSANDTHS)
                   .text);
}

static struct amount time_of(const struct timeline *timeline, uint64_t index)
{
    const struct activity *activity = timeline->source->ops->activity(timeline->source, index);

    return activity ? amount_clock(activity->end_realtime_ns, "%T") : (struct amount){"-"};
}

static int marked_column(const struct timeline *timeline, int width)
{
    int first = -1;
    int last = -1;

    for (int column = 0; column < width; column++) {
        if (holds(column_range(timeline, column, width), timeline->index)) {
            first = first < 0 ? column : first;
            last = column;
        }
    }
    return (first + last) / 2;
}

// The hint stands on the wider side of the mark, if it fits.
static void draw_axis(const struct position *position, struct pen pen)
{
    const struct timeline *timeline = &position->timeline;
    struct pen start = pen_take(&pen, LABEL_WIDTH);
    struct pen axis = pen_take(&pen, pen_room(&pen) - SCALE_WIDTH);
    int mark = position->total ? -1 : marked_column(timeline, pen_room(&axis));
    struct pen before = pen_take(&axis, MAX(mark, 0));
    struct pen *wider = pen_room(&before) > pen_room(&axis) ? &before : &axis;
    char hint[256];

    pen_text(&start, STYLE_DIM, time_of(timeline, timeline->range.first).text);
    pen_printf(&pen, STYLE_DIM, " %s%s",
               time_of(timeline, timeline->range.first + timeline->range.count - 1).text,
               timeline->growing ? "+" : "");
    if (mark >= 0)
        pen_text(&axis, STYLE_ACCENT, "^");
    snprintf(hint, sizeof(hint), " %s %s step  %s %s leap  %s %s ends  %s spike ",
             action_keys(ACTION_EARLIER, 1).text, action_keys(ACTION_LATER, 1).text,
             action_keys(ACTION_MUCH_EARLIER, 1).text, action_keys(ACTION_MUCH_LATER, 1).text,
             action_keys(ACTION_EARLIEST, 1).text, action_keys(ACTION_LATEST, 1).text,
             action_keys(ACTION_NEXT_SPIKE, 1).text);
    if (timeline->unfiltered)
        pen_text(wider, STYLE_WARNING, " graphs are unfiltered ");
    if ((int)strlen(hint) <= pen_room(wider))
        pen_text(wider, STYLE_DIM, hint);
}

struct timeline_place timeline_draw(const struct position *position, struct band *screen)
{
    const struct timeline *timeline = &position->timeline;
    int width = screen->grid->width - LABEL_WIDTH - SCALE_WIDTH;

    if (!timeline->source || timeline->range.count < 2 || width < MIN_GRAPH_WIDTH ||
        screen->height < MIN_SCREEN_HEIGHT || !(position->file_name || position->paused))
        return (struct timeline_place){0};

    struct band band = band_take_bottom(screen, ARRAY_LEN(graphs) + 1);

    FOR_EACH (graph, graphs, ARRAY_LEN(graphs))
        draw_graph(timeline, graph, band_pen(band, (int)(graph - graphs)));
    draw_axis(position, band_pen(band, ARRAY_LEN(graphs)));
    return (struct timeline_place){LABEL_WIDTH, width, band.top, band.height};
}

bool timeline_find(const struct timeline *timeline, struct timeline_place place, int x, int y,
                   uint64_t *index)
{
    if (y < place.top || y >= place.top + place.height)
        return false;

    size_t line = y - place.top;
    struct source_range range =
        column_range(timeline, MIN(MAX(x - place.x, 0), place.width - 1), place.width);

    *index =
        line < ARRAY_LEN(graphs) ? find_peak(timeline, &graphs[line], range).index : range.first;
    return true;
}

bool timeline_find_moment(const struct timeline *timeline, uint64_t realtime_ns, uint64_t *index)
{
    const struct source_range range = timeline->range;

    for (*index = range.first; timeline->source && holds(range, *index); ++*index) {
        const struct activity *activity = timeline->source->ops->activity(timeline->source, *index);

        if (activity && activity->end_realtime_ns >= realtime_ns)
            return true;
    }
    return false;
}

static int compare_levels(const void *a, const void *b)
{
    return COMPARE(*(const float *)a, *(const float *)b);
}

static float level_at(const struct timeline *timeline, const struct graph *graph, uint64_t index)
{
    return find_peak(timeline, graph, (struct source_range){index, 1}).threads;
}

static float spike_threshold(const struct timeline *timeline, const struct graph *graph)
{
    size_t count = timeline->range.count;
    float *levels = mem_alloc(count, sizeof(*levels));

    for (size_t i = 0; i < count; i++)
        levels[i] = level_at(timeline, graph, timeline->range.first + i);
    mem_sort(levels, count, sizeof(*levels), compare_levels);

    float usual = MAX(levels[(count - 1) / 2], 0);
    float threshold = usual + MAX((levels[count - 1] - usual) / SPIKE_PART, LEAST_SPIKE);
    free(levels);
    return threshold;
}

bool timeline_find_spike(const struct position *position, int direction, uint64_t *index)
{
    const struct timeline *timeline = &position->timeline;
    const struct source_range range = timeline->range;

    if (!timeline->source || !range.count)
        return false;

    const struct graph *graph = &graphs[1];
    if (find_peak(timeline, graph, range).threads < spike_threshold(timeline, graph))
        graph = &graphs[0];

    float threshold = spike_threshold(timeline, graph);
    uint64_t at = !position->total ? timeline->index
                  : direction > 0  ? range.first
                                   : range.first + range.count - 1;
    uint64_t count = 0;

    while (!position->total && holds(range, at) && level_at(timeline, graph, at) >= threshold)
        at += direction;
    while (holds(range, at) && level_at(timeline, graph, at) < threshold)
        at += direction;
    for (; holds(range, at) && level_at(timeline, graph, at) >= threshold; at += direction)
        count++;
    *index = find_peak(timeline, graph,
                       (struct source_range){direction > 0 ? at - count : at + 1, count})
                 .index;
    return count;
}
