// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/app/header.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/mem.h"
#include "base/printable.h"
#include "present/explain.h"
#include "present/summary.h"
#include "ui/app/machine_lines.h"
#include "ui/term/keys.h"
#include "ui/views/view.h"

#define METER_MIN_WIDTH 19
#define METER_MAX_WIDTH 60
#define STRIP_GROUP 8 // CPUs between gaps
#define STRIP_LABEL_WIDTH 9
#define ROOM_FOR_HINT 70

static int figure_width(const struct figure *figure)
{
    return (int)(strlen(figure->label) + strlen(figure->value.text)) + 3;
}

// A figure is shown whole or not at all: part of a number would be a wrong one.
static void draw_figure(struct pen *pen, const struct figure *figure, enum style style)
{
    if (figure_width(figure) - 2 > pen_room(pen))
        return;
    pen_printf(pen, figure->alarming ? STYLE_ALARM : STYLE_DIM, "%s ", figure->label);
    pen_text(pen, figure->alarming ? STYLE_ALARM : style, figure->value.text);
    pen_take(pen, 2);
}

static void draw_position(struct pen *pen, const struct scene *scene)
{
    const struct position *position = &scene->position;
    const struct interval *interval = scene->interval;

    if (interval)
        pen_printf(
            pen, STYLE_PLAIN, "%s  ",
            amount_clock(interval->end_realtime_ns, position->file_name ? "%F %T" : "%T").text);
    if (interval && position->total) {
        pen_printf(pen, STYLE_BADGE, " TOTAL of %s%s ", amount_duration(interval->elapsed_ns).text,
                   position->paused && !position->file_name ? ", PAUSED" : "");
        if (position->renewal_ns > MAX(position->delay_ns, NS_PER_S) &&
            (position->file_name ? position->timeline.growing : !position->paused))
            pen_printf(pen, STYLE_DIM, " every %s", amount_duration(position->renewal_ns).text);
    } else if (interval && (position->paused || position->file_name)) {
        pen_printf(pen, STYLE_BADGE, " %s %" PRIu64 "/%" PRIu64 " ",
                   position->paused ? "PAUSED" : "PLAYING", position->number, position->count);
        pen_printf(pen, STYLE_DIM, " over %s", amount_duration(interval->elapsed_ns).text);
    } else {
        pen_printf(pen, STYLE_DIM, "every %s", amount_duration(position->delay_ns).text);
    }
}

static void draw_title(struct pen pen, const struct scene *scene, const struct summary *summary)
{
    const char *host = text_chars(scene->session->host);
    int cost_width = 0;

    if (summary && pen_room(&pen) >= 72)
        FOR_EACH (figure, summary->cost, ARRAY_LEN(summary->cost))
            cost_width += figure_width(figure);

    struct pen left = pen_take(&pen, pen_room(&pen) - MAX(cost_width - 2, 0));
    int position_width = scene->position.file_name ? 46 : scene->position.paused ? 38 : 26;

    // The names give way to the position, which says whether the screen is live.
    left.end -= cost_width > 0;
    if (pen_room(&left) - position_width >= 9)
        pen_text(&left, STYLE_ACCENT, "perftop  ");
    if (pen_room(&left) - position_width >= 6) {
        struct pen name =
            pen_take(&left, MIN(printable_width(host), pen_room(&left) - position_width - 2));

        pen_text(&name, STYLE_STRONG, host);
        pen_take(&left, 2);
    }
    draw_position(&left, scene);
    if (scene->position.file_name && pen_room(&left) > 10) {
        pen_take(&left, 2);
        pen_tail(&left, STYLE_DIM, scene->position.file_name);
    }
    for (size_t i = 0; cost_width && i < ARRAY_LEN(summary->cost); i++)
        draw_figure(&pen, &summary->cost[i], STYLE_PLAIN);
}

static void draw_load(struct pen pen, const struct summary *summary)
{
    // The first four figures are also the legend of the bars.
    static const enum style styles[] = {STYLE_RUN, STYLE_QUEUED, STYLE_DIM, STYLE_STALLED};

    for (size_t i = 0; i < ARRAY_LEN(summary->load); i++) {
        if (i < ARRAY_LEN(styles) && pen_room(&pen) >= figure_width(&summary->load[i])) {
            pen_glyphs(&pen, styles[i], GLYPH_RUN + i, 1);
            pen_take(&pen, 1);
        }
        draw_figure(&pen, &summary->load[i], STYLE_STRONG);
    }
}

// The kernel samples a CPU's busy time, so it can fall short of what was measured exactly.
static uint64_t busy_ns(const struct cpu *cpu, uint64_t elapsed_ns)
{
    uint64_t watched_ns = cpu->usage ? cpu->usage->run_ns : 0;

    if (cpu->busy_ns == UNKNOWN)
        return cpu->usage ? MIN(watched_ns, elapsed_ns) : UNKNOWN;
    return MIN(MAX(cpu->busy_ns, watched_ns), elapsed_ns);
}

static int cells_of(uint64_t part_ns, uint64_t elapsed_ns, int width)
{
    uint64_t cells = scale_rounded(part_ns, MAX(width, 0), elapsed_ns);

    return cells == UNKNOWN ? 0 : (int)MIN(cells, (uint64_t)width);
}

static void draw_meter(struct pen pen, const struct interval *interval, const struct cpu *cpu)
{
    uint64_t elapsed_ns = interval->elapsed_ns;
    uint64_t all_ns = busy_ns(cpu, elapsed_ns);
    uint64_t percent = scale_rounded(all_ns, 100, elapsed_ns);
    int digits = (int)strlen(amount_exact(interval->cpus[interval->cpu_count - 1].number).text);

    pen_printf(&pen, STYLE_DIM, "CPU%-*u [", digits, cpu->number);

    struct pen bar = pen_take(&pen, pen_room(&pen) - 7);
    int all = cells_of(all_ns, elapsed_ns, pen_room(&bar));
    int watched = cpu->usage ? cells_of(cpu->usage->run_ns, elapsed_ns, pen_room(&bar)) : 0;

    // Without a filter, what is left over is only the difference between two ways to measure.
    // After filtering a snapshot, the watched part is unknown.
    if (!interval->filter || !cpu->usage)
        watched = all;
    pen_glyphs(&bar, STYLE_RUN, GLYPH_METER, watched);
    pen_glyphs(&bar, STYLE_OTHER, GLYPH_METER_OTHER, all - watched);
    pen_printf(&pen, STYLE_PLAIN, "%3s%c", amount_exact(percent).text,
               percent == UNKNOWN ? ' ' : '%');
    pen_text(&pen, STYLE_DIM, "]");
}

// One cell for some CPUs, as high as the busiest of them.
static void draw_level(struct pen *pen, const struct interval *interval, size_t first, size_t count)
{
    int percent = -1;

    FOR_EACH (cpu, interval->cpus + first, MIN(count, interval->cpu_count - first)) {
        uint64_t ns = busy_ns(cpu, interval->elapsed_ns);

        if (ns != UNKNOWN)
            percent = MAX(percent, cells_of(ns, interval->elapsed_ns, 100));
    }
    if (percent < 0)
        pen_text(pen, STYLE_DIM, "?");
    else
        pen_glyphs(pen, percent < 5 ? STYLE_DIM : STYLE_RUN,
                   GLYPH_LEVEL + MIN(percent * GLYPH_LEVELS / 100, GLYPH_LEVELS - 1), 1);
}

static size_t divide_up(size_t a, size_t b)
{
    return (a + b - 1) / b;
}

static void draw_strips(const struct interval *interval, struct band *screen, int most_lines)
{
    size_t groups = MAX(1, (screen->grid->width - STRIP_LABEL_WIDTH + 1) / (STRIP_GROUP + 1));
    size_t per_cell = divide_up(interval->cpu_count, groups * STRIP_GROUP * most_lines);
    size_t all_groups = divide_up(interval->cpu_count, per_cell * STRIP_GROUP);
    size_t cells = divide_up(all_groups, divide_up(all_groups, groups)) * STRIP_GROUP;

    for (size_t at = 0; at < interval->cpu_count;) {
        struct pen pen = band_pen(band_take_top(screen, 1), 0);
        struct pen label = pen_take(&pen, STRIP_LABEL_WIDTH);

        pen_printf(&label, STYLE_DIM, "CPU%u+", interval->cpus[at].number);
        for (size_t cell = 1; cell <= cells && at < interval->cpu_count; cell++, at += per_cell) {
            draw_level(&pen, interval, at, per_cell);
            pen_take(&pen, cell % STRIP_GROUP == 0);
        }
    }
}

static void draw_meters(const struct interval *interval, struct band *screen, int most_lines)
{
    int width = screen->grid->width + 2; // the last meter needs no gap
    size_t lines = divide_up(interval->cpu_count, MAX(1, width / METER_MIN_WIDTH));

    if (!lines || !most_lines)
        return;
    if (lines > (size_t)most_lines) {
        draw_strips(interval, screen, most_lines);
        return;
    }

    size_t across = divide_up(interval->cpu_count, lines);
    for (size_t at = 0; at < interval->cpu_count;) {
        struct pen pen = band_pen(band_take_top(screen, 1), 0);

        for (size_t i = 0; i < across && at < interval->cpu_count; i++)
            draw_meter(pen_take(&pen, MIN(width / (int)across, METER_MAX_WIDTH)), interval,
                       &interval->cpus[at++]);
    }
}

static bool is_standing(const struct scene *scene, const struct text *note)
{
    return table_get(&scene->standing_notes, text_hash(note));
}

static size_t count_standing(const struct scene *scene)
{
    size_t count = 0;

    FOR_EACH (note, scene->interval->notes, scene->interval->note_count)
        count += is_standing(scene, *note);
    return count;
}

static void draw_notes(const struct scene *scene, struct band *screen, size_t most_lines)
{
    const struct interval *interval = scene->interval;
    size_t left = interval->note_count - count_standing(scene);

    FOR_EACH (note, interval->notes, interval->note_count) {
        if (!most_lines || is_standing(scene, *note))
            continue;

        struct pen pen = band_pen(band_take_bottom(screen, 1), 0);
        if (--left && most_lines == 1)
            pen_printf(&pen, STYLE_WARNING, "(%zu more in help) ", left);
        pen_printf(&pen, STYLE_DIM, "note: %s", text_chars(*note));
        most_lines--;
    }
}

static void draw_kills(const struct scene *scene, struct band *screen, size_t most_lines)
{
    const struct position *position = &scene->position;
    bool is_present = !position->file_name && !position->total && !position->paused;
    const struct kill_list *kills = is_present ? &scene->recent_kills : &scene->kills;

    VECTOR_FOR_EACH (series, kills) {
        struct phrase phrase = {0};

        if (!most_lines || !kill_series_is_notable(series))
            continue;
        most_lines--;
        explain_kills(&phrase, series);

        struct pen pen = band_pen(band_take_bottom(screen, 1), 0);
        pen_text(&pen, STYLE_ALARM, phrase.text);
    }
}

// It has its line even when all is calm, so that the table stays where it is.
static void draw_worst_cause(const struct scene *scene, struct pen pen)
{
    const struct root_causes *causes = &scene->causes;
    struct phrase phrase = {0};
    char more[80];

    if (!causes->list.count && scene->session->is_polled) {
        explain_polled_calm(&phrase, scene->interval);
        pen_text(&pen, STYLE_DIM, phrase.text);
        return;
    }
    if (!causes->list.count) {
        pen_text(&pen, STYLE_DIM, "Nothing is stalled.");
        if (count_standing(scene) && pen.end >= ROOM_FOR_HINT) {
            phrase_add(&phrase, "%s: ", action_keys(ACTION_HELP, 1).text);
            phrase_add_count(&phrase, count_standing(scene), "note");
            pen_right(&pen, STYLE_DIM, phrase.text);
        }
        return;
    }

    const struct root_cause *worst = causes->list.items;
    size_t count = causes->list.count + causes->unlisted_count;

    snprintf(more, sizeof(more), " %s: %zu cause%s", action_keys(ACTION_CAUSES, 1).text, count,
             count == 1 ? "" : "s");

    int hint_width = pen_room(&pen) >= ROOM_FOR_HINT ? (int)strlen(more) : 0;
    struct pen words = pen_take(&pen, pen_room(&pen) - hint_width);

    explain_root_cause(&phrase, causes, worst);
    if (printable_width(phrase.text) > pen_room(&words)) {
        phrase = (struct phrase){0};
        explain_root(&phrase, causes, worst);
    }
    pen_text(&words, style_of_root(worst), phrase.text);
    pen_text(&pen, STYLE_DIM, more);
}

void header_draw(const struct scene *scene, struct band *screen)
{
    const struct interval *interval = scene->interval;
    int height = screen->height;
    const struct summary *summary = &scene->summary;

    if (height >= 4)
        draw_title(band_pen(band_take_top(screen, 1), 0), scene, interval ? summary : NULL);
    if (!interval || height < 8)
        return;
    draw_meters(interval, screen, MIN(screen->grid->height / 6, 4));
    if (height >= 16)
        machine_lines_draw(
            scene, band_take_top(screen, height >= 28 && screen->grid->width >= 84 ? 2 : 1));
    draw_load(band_pen(band_take_top(screen, 1), 0), summary);
    if (interval->filter) {
        struct pen pen = band_pen(band_take_top(screen, 1), 0);

        pen_text(&pen, STYLE_DIM, "filter ");
        pen_text(&pen, STYLE_WARNING, interval->filter->chars);
    }
    if (height >= 12)
        draw_worst_cause(scene, band_pen(band_take_top(screen, 1), 0));
}

void header_draw_notices(const struct scene *scene, struct band *screen)
{
    int height = screen->grid->height;

    if (!scene->interval || height < 9)
        return;
    draw_notes(scene, screen, height < 13 ? 0 : height < 31 ? 1 : 2);
    if (scene->summary.losses[0]) {
        struct pen pen = band_pen(band_take_bottom(screen, 1), 0);

        pen_text(&pen, STYLE_ALARM, scene->summary.losses);
    }
    draw_kills(scene, screen, height < 13 ? 0 : height < 25 ? 1 : 2);
}
