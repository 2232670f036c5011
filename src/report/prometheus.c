// SPDX-License-Identifier: GPL-2.0-or-later
// Prometheus's text format. docs/formats.md lists the metrics.
#include <inttypes.h>

#include "report/format.h"
#include "report/syntax/escape.h"

static const struct escape label_escapes[] = {{'\\', "\\\\"}, {'"', "\\\""}, {0}};
static const char *const grouping_names[] = {[BY_CGROUP] = "cgroup", [BY_COMMAND] = "command"};

// One metric of one group.
struct series {
    FILE *out;
    const struct session *session;
    const char *metric;
    const char *grouping;
    const struct metrics_group *group;
};

static void put_label(FILE *out, const char *key, const char *value)
{
    fprintf(out, ",%s=\"", key);
    escape_write(out, value, label_escapes);
    fputc('"', out);
}

// key may be NULL.
static void begin_sample(const struct series *series, const char *key, const char *value)
{
    fprintf(series->out, "%s{%s=\"", series->metric, series->grouping);
    escape_write(series->out, series->group->name, label_escapes);
    fputc('"', series->out);
    if (key)
        put_label(series->out, key, value);
}

static void put_seconds(FILE *out, const char *before, uint64_t ns)
{
    fprintf(out, "%s %" PRIu64 ".%09" PRIu64 "\n", before, ns / NS_PER_S, ns % NS_PER_S);
}

static void put_count(FILE *out, const char *before, uint64_t count)
{
    fprintf(out, "%s %" PRIu64 "\n", before, count);
}

static void put_states(const struct series *series)
{
    const struct usage *usage = &series->group->usage;
    const uint64_t ns[KIND_COUNT] = {[KIND_BLOCKED] = usage->blocked_ns,
                                     [KIND_QUEUED] = usage->queued_ns,
                                     [KIND_RUN] = usage->run_ns};

    for (enum time_kind kind = 0; kind < KIND_COUNT; kind++) {
        begin_sample(series, "state", time_kind_name(kind));
        put_seconds(series->out, "}", ns[kind]);
    }
}

// Time without a reason has no series: it falls when a stack arrives late.
static void put_reasons(const struct series *series)
{
    for (enum time_kind kind = 0; kind < KIND_COUNT; kind++) {
        for (enum reason reason = REASON_UNKNOWN + 1; reason < REASON_COUNT; reason++) {
            if (!series->group->reason_ns[kind][reason])
                continue;
            begin_sample(series, "reason", reason_name(reason));
            put_label(series->out, "state", time_kind_name(kind));
            put_seconds(series->out, "}", series->group->reason_ns[kind][reason]);
        }
    }
}

static void put_verdicts(const struct series *series)
{
    VECTOR_FOR_EACH (sum, &series->group->verdicts) {
        begin_sample(series, "reason", reason_name(sum->reason));
        put_label(series->out, "verdict", verdict_name(sum->verdict));
        if (sum->detail)
            put_label(series->out, "detail", detail_name(sum->detail));
        put_seconds(series->out, "}", sum->ns);
    }
}

static void put_estimated(const struct series *series)
{
    if (!series->group->estimated_ns)
        return;
    begin_sample(series, NULL, NULL);
    put_seconds(series->out, "}", series->group->estimated_ns);
}

static void put_switches(const struct series *series)
{
    begin_sample(series, NULL, NULL);
    put_count(series->out, "}", series->group->usage.switches);
}

// NULL if an earlier event has the same name: a series may stand only once.
static const char *event_name(const struct session *session, unsigned event)
{
    const char *name = text_chars(session->events[event].name);

    return session_find_event(session, name) == (int)event ? name : NULL;
}

static void put_events(const struct series *series)
{
    for (unsigned event = 0; event < series->session->event_count; event++) {
        const char *name = event_name(series->session, event);

        if (!name || usage_count(&series->group->usage, event) == UNKNOWN)
            continue;
        begin_sample(series, "event", name);
        put_count(series->out, "}", series->group->events[event]);
    }
}

static void put_uncounted(const struct series *series)
{
    for (unsigned event = 0; event < series->session->event_count; event++) {
        const char *name = event_name(series->session, event);

        if (!name || !usage_is_scaled(&series->group->usage, event))
            continue;
        begin_sample(series, "event", name);
        put_seconds(series->out, "}", series->group->usage.counts[event].uncounted_ns);
    }
}

static const struct family {
    const char *name;
    const char *help;
    void (*put)(const struct series *series);
} families[] = {
    {"time_seconds", "Time that threads ran, were queued for a CPU, or were blocked.", put_states},
    {"wait_seconds", "Queued and blocked time whose reason is known.", put_reasons},
    {"wait_estimated_seconds", "The part of the waits whose reason is estimated from samples.",
     put_estimated},
    {"switches", "Context switches.", put_switches},
    {"events", "Occurrences of a perf event.", put_events},
    {"event_uncounted_seconds", "Run time without the event counting, which makes it an estimate.",
     put_uncounted},
};

static const struct family verdict_family = {
    "wait_verdict_seconds", "The part of the waits that has a detail, or an unsure verdict.",
    put_verdicts};

static void describe(FILE *out, const char *metric, const char *type, const char *help)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", metric, help, metric, type);
}

static void write_family(FILE *out, const struct metrics *metrics, const struct session *session,
                         enum grouping grouping, const struct family *family)
{
    char *metric = mem_printf("perftop_%s_%s_total", grouping_names[grouping], family->name);

    describe(out, metric, "counter", family->help);
    VECTOR_FOR_EACH (group, &metrics->groups[grouping].list)
        if (metrics_shows(metrics, *group))
            family->put(&(struct series){out, session, metric, grouping_names[grouping], *group});
    free(metric);
}

static void put_passes(const struct series *series, const struct passes *passes)
{
    begin_sample(series, "outcome", "completed");
    put_count(series->out, "}", passes->count);
    begin_sample(series, "outcome", "abandoned");
    put_count(series->out, "}", passes->abandoned);
}

static void write_regions(FILE *out, const struct metrics *metrics, const struct interval *latest)
{
    static const char *const names[] = {"perftop_region_passes_total",
                                        "perftop_region_time_seconds_total"};
    static const char *const helps[] = {"Passes through a region.",
                                        "Time of the passes that were completed."};

    for (size_t family = 0; family < ARRAY_LEN(names) && latest->region_count; family++) {
        describe(out, names[family], "counter", helps[family]);
        for (size_t i = 0; i < MIN(latest->region_count, REGION_MAX); i++) {
            const struct metrics_group group = {(char *)text_chars(latest->regions[i].name),
                                                .usage = metrics->passes[i].usage};
            const struct series series = {out, latest->session, names[family], "region", &group};

            if (family)
                put_states(&series);
            else
                put_passes(&series, &metrics->passes[i]);
        }
    }
}

int prometheus_write(FILE *out, const struct interval *latest, struct formatter *formatter,
                     struct error *error)
{
    struct metrics *metrics = &formatter->metrics;

    (void)error;
    metrics_add(metrics, latest);
    FOR_EACH (note, latest->notes, latest->note_count) {
        fputs("# note: ", out);
        escape_write(out, text_chars(*note), label_escapes);
        fputc('\n', out);
    }
    describe(out, "perftop_watched_seconds_total", "counter", "Time that the counters cover.");
    put_seconds(out, "perftop_watched_seconds_total", metrics->elapsed_ns);
    describe(out, "perftop_updated_timestamp_seconds", "gauge", "The end of the last interval.");
    put_seconds(out, "perftop_updated_timestamp_seconds", latest->end_realtime_ns);
    describe(out, "perftop_lost_total", "counter", "What perftop could not record.");
    put_count(out, "perftop_lost_total{what=\"events\"}", metrics->lost.events);
    put_count(out, "perftop_lost_total{what=\"stacks\"}", metrics->lost.stacks);
    put_count(out, "perftop_lost_total{what=\"threads\"}", metrics->lost.threads);
    for (enum grouping grouping = 0; grouping < GROUPING_COUNT; grouping++) {
        FOR_EACH (family, families, ARRAY_LEN(families))
            write_family(out, metrics, latest->session, grouping, family);
        if (metrics->has_verdicts)
            write_family(out, metrics, latest->session, grouping, &verdict_family);
    }
    write_regions(out, metrics, latest);
    return 0;
}
