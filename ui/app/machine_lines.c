// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/app/machine_lines.h"

#include <string.h>

#include "base/clock.h"
#include "present/phrase.h"

#define LEAST_HISTORY 6
// A graph of rates is full only at this much, so that a quiet machine looks quiet.
#define LEAST_FULL_RATE (1 << 20)
#define HIGH_PRESSURE 0.1
#define NEARLY_FULL 0.9

// Negative if it is unknown.
typedef double level_of(const struct machine_moment *moment);

struct gauge {
    const char *label;
    struct phrase value;
    int width; // of a usual value, so that what follows holds still
    enum style style;
    level_of *level; // NULL for no history
    double least_full;
};

static double share(uint64_t part, uint64_t whole)
{
    return part == UNKNOWN || whole == UNKNOWN || !whole ? -1 : (double)part / (double)whole;
}

static double memory_level(const struct machine_moment *moment)
{
    return share(machine_used_bytes(&moment->figures), moment->figures.of[MACHINE_MEMORY_BYTES]);
}

static double load_level(const struct machine_moment *moment)
{
    return share(moment->figures.of[MACHINE_LOAD_1], 100);
}

static double pressure_level(const struct machine_moment *moment)
{
    double highest = -1;

    for (int i = MACHINE_CPU_PRESSURE_NS; i <= MACHINE_IO_PRESSURE_NS; i++)
        highest = MAX(highest, share(moment->figures.of[i], moment->elapsed_ns));
    return highest;
}

static double both_ways(const struct machine_moment *moment, enum machine_figure first)
{
    return (share(moment->figures.of[first], moment->elapsed_ns) +
            share(moment->figures.of[first + 1], moment->elapsed_ns)) *
           NS_PER_S;
}

static double disk_level(const struct machine_moment *moment)
{
    return both_ways(moment, MACHINE_READ_BYTES);
}

static double network_level(const struct machine_moment *moment)
{
    return both_ways(moment, MACHINE_RECEIVED_BYTES);
}

static struct amount rate(const struct interval *interval, enum machine_figure figure)
{
    return amount_bytes(
        scale_rounded(interval->machine.of[figure], NS_PER_S, interval->elapsed_ns));
}

static struct amount pressure(const struct interval *interval, enum machine_figure figure)
{
    return amount_exact(scale_rounded(interval->machine.of[figure], 100, interval->elapsed_ns));
}

static void word_briefly(struct gauge *gauge, const struct interval *interval)
{
    static const char *const resources[] = {"cpu", "mem", "io"};
    const uint64_t *of = interval->machine.of, *pressures = of + MACHINE_CPU_PRESSURE_NS;
    size_t highest = 0;

    for (size_t i = 1; i < ARRAY_LEN(resources); i++)
        if (pressures[i] != UNKNOWN && pressures[i] > pressures[highest])
            highest = i;
    phrase_add(&gauge[1].value, "%s", amount_bytes(of[MACHINE_SWAP_USED_BYTES]).text);
    phrase_add(&gauge[2].value, "%s", amount_ratio(of[MACHINE_LOAD_1], 100).text);
    phrase_add(&gauge[3].value, "%s %s%s", resources[highest],
               pressure(interval, MACHINE_CPU_PRESSURE_NS + highest).text,
               pressures[highest] == UNKNOWN ? "" : "%");
    phrase_add(&gauge[4].value, "r %s w %s", rate(interval, MACHINE_READ_BYTES).text,
               rate(interval, MACHINE_WRITTEN_BYTES).text);
    phrase_add(&gauge[5].value, "%s/%s", rate(interval, MACHINE_RECEIVED_BYTES).text,
               rate(interval, MACHINE_SENT_BYTES).text);
    FOR_EACH (each, gauge, 6)
        each->width = 0;
}

static void word_fully(struct gauge *gauge, const struct interval *interval)
{
    const uint64_t *of = interval->machine.of;

    phrase_add(&gauge[1].value, "%s/%s", amount_bytes(of[MACHINE_SWAP_USED_BYTES]).text,
               amount_bytes(of[MACHINE_SWAP_BYTES]).text);
    for (int i = MACHINE_LOAD_1; i <= MACHINE_LOAD_15; i++)
        phrase_add(&gauge[2].value, "%s%s", i > MACHINE_LOAD_1 ? " " : "",
                   amount_ratio(of[i], 100).text);
    phrase_add(&gauge[3].value, "cpu %s%% mem %s%% io %s%%",
               pressure(interval, MACHINE_CPU_PRESSURE_NS).text,
               pressure(interval, MACHINE_MEMORY_PRESSURE_NS).text,
               pressure(interval, MACHINE_IO_PRESSURE_NS).text);
    phrase_add(&gauge[4].value, "read %s write %s", rate(interval, MACHINE_READ_BYTES).text,
               rate(interval, MACHINE_WRITTEN_BYTES).text);
    phrase_add(&gauge[5].value, "in %s out %s", rate(interval, MACHINE_RECEIVED_BYTES).text,
               rate(interval, MACHINE_SENT_BYTES).text);
}

static void draw_history(struct pen pen, const struct machine_history *history,
                         const struct gauge *gauge)
{
    size_t count = MIN(history->count, (size_t)pen_room(&pen));
    const struct machine_moment *first = history->moments + history->count - count;
    double full = gauge->least_full;

    FOR_EACH (moment, first, count)
        full = MAX(full, gauge->level(moment));
    FOR_EACH (moment, first, count) {
        double level = gauge->level(moment);

        if (level < 0)
            pen_take(&pen, 1);
        else
            pen_glyphs(&pen, STYLE_DIM,
                       GLYPH_LEVEL + (int)(level / full * (GLYPH_LEVELS - 1) + 0.5), 1);
    }
}

static int words_width(const struct gauge *gauge)
{
    return (int)strlen(gauge->label) + 1 +
           (int)MAX(strlen(gauge->value.text), (size_t)gauge->width);
}

// A figure is shown whole or not at all. `history` is NULL if none is to be shown.
static void draw_gauges(struct pen pen, const struct gauge *gauges, size_t count, int cell_width,
                        const struct machine_history *history)
{
    FOR_EACH (gauge, gauges, count) {
        int width = words_width(gauge);

        if (width > pen_room(&pen))
            return;

        struct pen cell = pen_take(&pen, MAX(width + 2, cell_width));
        struct pen words = pen_take(&cell, width + 1);

        pen_printf(&words, STYLE_DIM, "%s ", gauge->label);
        pen_text(&words, gauge->style, gauge->value.text);
        if (history && gauge->level && pen_room(&cell) > LEAST_HISTORY)
            draw_history(pen_take(&cell, pen_room(&cell) - 2), history, gauge);
    }
}

void machine_lines_draw(const struct scene *scene, struct band band)
{
    const struct interval *interval = scene->interval;
    const struct position *position = &scene->position;
    const struct machine_moment now = {interval->machine, interval->elapsed_ns};
    const struct machine_history *history =
        position->total || position->paused ? NULL : &scene->history;
    int width = band.grid->width;
    struct gauge gauges[] = {
        {"mem", .width = 11, memory_level(&now) > NEARLY_FULL ? STYLE_ALARM : STYLE_STRONG,
         memory_level, 1},
        {"swap", .width = 11, STYLE_STRONG},
        {"load", .width = 14, STYLE_STRONG, load_level, (double)MAX(interval->cpu_count, 1)},
        {"pressure", .width = 22, pressure_level(&now) > HIGH_PRESSURE ? STYLE_STRONG : STYLE_PLAIN,
         pressure_level, 0.5},
        {"disk", .width = 21, STYLE_PLAIN, disk_level, LEAST_FULL_RATE},
        {"net", .width = 17, STYLE_PLAIN, network_level, LEAST_FULL_RATE},
    };

    phrase_add(&gauges->value, "%s/%s", amount_bytes(machine_used_bytes(&now.figures)).text,
               amount_bytes(now.figures.of[MACHINE_MEMORY_BYTES]).text);
    if (band.height < 2) {
        word_briefly(gauges, interval);
        draw_gauges(band_pen(band, 0), gauges, ARRAY_LEN(gauges), 0, NULL);
        return;
    }
    word_fully(gauges, interval);
    for (int line = 0; line < 2; line++)
        draw_gauges(band_pen(band, line), gauges + (ptrdiff_t)3 * line, 3,
                    MIN(width / 3, 34 + MACHINE_HISTORY), history);
}
