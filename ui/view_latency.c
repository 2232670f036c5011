// SPDX-License-Identifier: GPL-2.0-or-later
// How long a row's waits were, who ended them, and who had its CPU.
#include "model/explain.h"
#include "ui/lines.h"

#define LISTED_PEERS 10
#define MAX_BAR_WIDTH 40
#define BAR_LABEL_WIDTH 30

static void add_quantiles(struct view *view, const char *label, const struct histogram *histogram)
{
    uint64_t count = histogram_count(histogram);
    struct phrase line = {0};

    phrase_add(&line, "count %s", amount_exact(count).text);
    if (count)
        phrase_add(&line, "  p50 ~%s  p99 ~%s  longest %s",
                   amount_duration(histogram_quantile_ns(histogram, 0.5)).text,
                   amount_duration(histogram_quantile_ns(histogram, 0.99)).text,
                   amount_duration(histogram->longest_ns).text);
    lines_add(view, label, STYLE_STRONG, line.text);
}

// Bucket 0 stands alone, and the others pair up into octaves.
static uint64_t octave_count(const struct histogram *histogram, unsigned octave)
{
    unsigned second = 2 * octave;

    return (octave ? histogram->buckets[second - 1] : 0) +
           (second < HISTOGRAM_BUCKETS ? histogram->buckets[second] : 0);
}

static void add_bars(struct view *view, const char *title, enum style style,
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

static void add_peers(struct view *view, const struct interval *interval, const char *title,
                      enum peer_role role)
{
    struct peer_sums sums = peers_sum(interval, view->scope, (struct peer_query){.role = role});

    if (sums.count)
        lines_add_section(view, title);
    FOR_EACH (sum, sums.items, MIN(sums.count, LISTED_PEERS)) {
        const char *function = stack_own_function(sum->peer->stack);
        struct phrase label = {0};
        struct phrase line = {0};

        phrase_add(&label, "  %s%-7s ", sum->estimated ? "~" : " ", amount_duration(sum->ns).text);
        explain_peer(&line, sum->peer);
        if (function)
            phrase_add(&line, " in %s", function);
        lines_add(view, label.text, STYLE_PLAIN, line.text);
    }
    if (sums.count > LISTED_PEERS) {
        struct phrase rest = {0};

        phrase_add(&rest, "and %zu more", sums.count - LISTED_PEERS);
        lines_add(view, "   ", STYLE_DIM, rest.text);
    }
    VECTOR_FREE(&sums);
}

static void fill(struct view *view, const struct scene *scene)
{
    struct scope_walk walk = {.interval = scene->interval, .scope = view->scope};
    struct latency latency = {0};

    while (scope_next(&walk))
        if (scope_has_cgroup(&walk, walk.thread->cgroup_id))
            latency_add(&latency, walk.thread->latency);
    add_quantiles(view, " queued   ", &latency.queued);
    add_quantiles(view, " blocked  ", &latency.blocked);
    add_peers(view, scene->interval, "Woken by", PEER_WAKER);
    add_peers(view, scene->interval, "Preempted by", PEER_PREEMPTOR);
    add_bars(view, "Queued times", STYLE_QUEUED, &latency.queued);
    add_bars(view, "Blocked times", STYLE_BLOCKED, &latency.blocked);
}

static void draw_heading(const struct view *view, struct pen pen)
{
    lines_draw_heading(view, pen, "WAITS THAT ENDED in this span");
}

const struct view_type view_latency = {
    .title = "Latency",
    .empty = "",
    .fill = fill,
    .draw_heading = draw_heading,
    .draw_row = lines_draw_row,
    .is_text = true,
};
