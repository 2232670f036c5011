// SPDX-License-Identifier: GPL-2.0-or-later
// How long a row's waits were, who ended them, and who had its CPU.
#include "present/explain.h"
#include "present/stall_words.h"
#include "ui/views/lines.h"

#define LISTED_PEERS 10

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

// The longest blocked time is mostly an idle one.
static void add_longest_stall(struct view *view, const struct scene *scene)
{
    struct scope_walk walk = {.interval = scene->interval, .scope = view->scope};
    struct table serials = {0};

    while (scene->interval->stall_count && scope_next(&walk))
        table_add_key(&serials, walk.thread->serial);
    FOR_EACH (stall, scene->interval->stalls, scene->interval->stall_count) {
        struct phrase line = {0};

        if (!table_get(&serials, stall->victim.thread_serial))
            continue;
        phrase_add(&line, "longest %s, at %s: ", stall_length(stall).text,
                   stall_clock(stall, false).text);
        explain_link(&line, &stall->victim);
        lines_add(view, " stall    ", STYLE_STALLED, line.text);
        break;
    }
    table_deinit(&serials);
}

static void fill(struct view *view, const struct scene *scene)
{
    struct scope_walk walk = {.interval = scene->interval, .scope = view->scope};
    struct latency latency = {0};

    if (scene->session->is_polled) {
        lines_add(view, " ", STYLE_DIM,
                  "/proc shows neither the lengths of waits nor wakers. They need sudo.");
        return;
    }
    while (scope_next(&walk))
        if (scope_has_cgroup(&walk, walk.thread->cgroup_id))
            latency_add(&latency, walk.thread->latency);
    add_quantiles(view, " queued   ", &latency.queued);
    add_quantiles(view, " blocked  ", &latency.blocked);
    add_longest_stall(view, scene);
    add_peers(view, scene->interval, "Woken by", PEER_WAKER);
    add_peers(view, scene->interval, "Preempted by", PEER_PREEMPTOR);
    lines_add_histogram(view, "Queued times", STYLE_QUEUED, &latency.queued);
    lines_add_histogram(view, "Blocked times", STYLE_BLOCKED, &latency.blocked);
}

const struct view_type view_latency = {
    .title = "Latency",
    .empty = "",
    .fill = fill,
    .heading = "WAITS THAT ENDED in this span",
    .draw_row = lines_draw_row,
    .is_text = true,
};
