// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/json_waits.h"

#include "analysis/rollup.h"
#include "analysis/stall_sum.h"
#include "base/mem.h"
#include "report/json_frames.h"

static void add_wait(struct wait_figures *figures, const struct wait *wait)
{
    const struct cause *cause = &wait->cause;

    if (cause->reason < REASON_COUNT)
        figures->reason_ns[cause->reason] += wait->ns;
    figures->stalled_ns += wait_stalled_ns(wait);
}

static void add_figures(struct wait_figures *sum, const struct wait_figures *part)
{
    for (enum reason reason = 0; reason < REASON_COUNT; reason++)
        sum->reason_ns[reason] += part->reason_ns[reason];
    sum->stalled_ns += part->stalled_ns;
    latency_add(&sum->latency, &part->latency);
}

// A thread has one histogram, which goes to the cgroup that it ended the span in.
static void charge_thread(const struct interval *interval, struct wait_figures *own,
                          const struct thread *thread)
{
    const struct cgroup *last = interval_find_cgroup(interval, thread->cgroup_id);

    if (last)
        latency_add(&own[last - interval->cgroups].latency, thread->latency);
    FOR_EACH (wait, thread->waits, thread->wait_count) {
        uint64_t id = wait->cause.cgroup_id;
        const struct cgroup *cgroup = id ? interval_find_cgroup(interval, id) : last;

        if (cgroup)
            add_wait(&own[cgroup - interval->cgroups], wait);
    }
}

struct wait_figures *cgroup_wait_figures_create(const struct interval *interval)
{
    struct wait_figures *own = mem_alloc(interval->cgroup_count, sizeof(*own));
    struct wait_figures *sums = mem_alloc(interval->cgroup_count, sizeof(*sums));

    FOR_EACH (process, interval->processes, interval->process_count)
        FOR_EACH (thread, process->threads, process->thread_count)
            charge_thread(interval, own, thread);
    for (size_t i = 0; i < interval->cgroup_count; i++) {
        const struct cgroup *above = &interval->cgroups[i];

        for (int depth = 0; above && depth < MAX_CGROUP_DEPTH; depth++) {
            add_figures(&sums[above - interval->cgroups], &own[i]);
            above = interval_find_cgroup(interval, above->parent_id);
        }
    }
    free(own);
    return sums;
}

void json_buckets(struct json *json, const struct histogram *histogram)
{
    json_open(json, "histogram", '[');
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        if (histogram->buckets[bucket]) {
            json_open(json, NULL, '{');
            json_number(json, "from_ns", histogram_bucket_start_ns(bucket));
            json_number(json, "count", histogram->buckets[bucket]);
            json_close(json, '}');
        }
    }
    json_close(json, ']');
}

static void write_histogram(struct json *json, const char *key, const struct histogram *histogram)
{
    uint64_t count = histogram_count(histogram);

    json_open(json, key, '{');
    json_number(json, "count", count);
    json_number(json, "p50_ns", count ? histogram_quantile_ns(histogram, 0.5) : UNKNOWN);
    json_number(json, "p99_ns", count ? histogram_quantile_ns(histogram, 0.99) : UNKNOWN);
    json_number(json, "max_ns", count ? histogram->longest_ns : UNKNOWN);
    json_buckets(json, histogram);
    json_close(json, '}');
}

void json_wait_figures(struct json *json, const struct session *session,
                       const struct wait_figures *figures)
{
    json_open(json, "reasons", '{');
    for (enum reason reason = 0; reason < REASON_COUNT; reason++)
        if (figures->reason_ns[reason] && reason_name(reason))
            json_number(json, reason_name(reason), figures->reason_ns[reason]);
    json_close(json, '}');
    json_number(json, "stalled_ns", figures->stalled_ns);
    if (session->is_polled) {
        json_null(json, "latency");
        return;
    }
    json_open(json, "latency", '{');
    write_histogram(json, "queued", &figures->latency.queued);
    write_histogram(json, "blocked", &figures->latency.blocked);
    json_close(json, '}');
}

void json_waits_of(struct json *json, const struct session *session, const struct thread *threads,
                   size_t count)
{
    struct wait_figures figures = {0};

    FOR_EACH (thread, threads, count) {
        latency_add(&figures.latency, thread->latency);
        FOR_EACH (wait, thread->waits, thread->wait_count)
            add_wait(&figures, wait);
    }
    json_wait_figures(json, session, &figures);
}

void json_write_limit(struct json *json, const struct text *limit)
{
    char setting[128];

    snprintf(setting, sizeof(setting), "%.*s", limit_setting_length(limit), text_chars(limit));
    json_string(json, "limit", limit_path(limit));
    json_string(json, "limit_setting", setting[0] ? setting : NULL);
}

static void write_other_side(struct json *json, struct waits_for other)
{
    if (!other.tid) {
        json_null(json, "waits_for");
        return;
    }
    json_open(json, "waits_for", '{');
    json_id(json, "pid", other.pid);
    json_id(json, "tid", other.tid);
    json_text(json, "comm", other.comm);
    json_bool(json, "guessed", other.guessed);
    json_close(json, '}');
}

void json_write_verdict(struct json *json, const struct cause *cause)
{
    json_string(json, "verdict",
                cause->kind == KIND_BLOCKED && cause->reason ? verdict_name(cause_verdict(cause))
                                                             : NULL);
    json_string(json, "detail", detail_name(cause->detail));
}

void json_write_wait(struct json *json, const struct wait *wait, bool open, struct waits_for other,
                     bool with_lines)
{
    const struct cause *cause = &wait->cause;

    json_string(json, "kind", time_kind_name(cause->kind));
    json_number(json, "ns", wait->ns);
    json_string(json, "reason", reason_name(cause->reason));
    json_text(json, "object", cause->object);
    json_id(json, "holder", cause->holder);
    json_id(json, "cgroup_id", cause->cgroup_id);
    json_bool(json, "estimated", cause->estimated);
    json_bool(json, "idle", cause->idle);
    json_write_verdict(json, cause);
    json_write_limit(json, cause->limit);
    write_other_side(json, other);
    json_bool(json, "open", open);
    json_write_frames(json, cause->stack);
    if (with_lines)
        json_write_lines(json, cause->stack);
}
