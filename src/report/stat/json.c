// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>

#include "report/json.h"
#include "report/stat/runs.h"
#include "report/syntax/json_writer.h"

#define STAT_JSON_VERSION 1

typedef uint64_t statistic(const struct spread *spread);

static uint64_t whole_deviation(const struct spread *spread)
{
    double deviation = spread_deviation(spread);

    return isnan(deviation) ? UNKNOWN : (uint64_t)round(deviation);
}

static void write_amounts(struct json *json, const struct stat_summary *summary,
                          const struct stat_row *row, statistic *of)
{
    const struct session *session = summary->last->session;

    json_number(json, "elapsed_ns", of(&summary->elapsed_ns));
    json_number(json, "run_ns", of(&row->run_ns));
    json_number(json, "queued_ns", of(&row->queued_ns));
    json_number(json, "blocked_ns", of(&row->blocked_ns));
    json_number(json, "switches", of(&row->switches));
    json_open(json, "counters", '{');
    for (unsigned i = 0; i < session->event_count; i++)
        json_number(json, text_chars(session->events[i].name), of(&row->counts[i]));
    json_close(json, '}');
}

static void write_row(struct json *json, const struct stat_summary *summary,
                      const struct stat_row *row)
{
    const struct session *session = summary->last->session;
    uint64_t runs = summary->elapsed_ns.count;

    write_amounts(json, summary, row, spread_mean);
    json_open(json, "stddev", '{');
    write_amounts(json, summary, row, whole_deviation);
    json_close(json, '}');
    json_open(json, "uncounted_ns", '{');
    for (unsigned i = 0; i < session->event_count; i++)
        json_number(json, text_chars(session->events[i].name),
                    row->sum.counts[i].uncounted_ns / runs);
    json_close(json, '}');
    json_open(json, "reasons", '{');
    for (enum reason reason = 0; reason < REASON_COUNT; reason++)
        if (reason_name(reason) && row->reason_ns[reason])
            json_number(json, reason_name(reason), row->reason_ns[reason] / runs);
    json_close(json, '}');
}

void stat_write_json(FILE *out, const struct stat_summary *summary)
{
    const struct interval regions = stat_regions(summary);
    struct json json = {.out = out};

    json_open(&json, NULL, '{');
    json_number(&json, "version", STAT_JSON_VERSION);
    json_number(&json, "runs", summary->elapsed_ns.count);
    write_row(&json, summary, &summary->whole);
    json_open(&json, "cgroups", '[');
    VECTOR_FOR_EACH (row, &summary->cgroups) {
        json_open(&json, NULL, '{');
        json_string(&json, "name", row->name);
        json_number(&json, "id", row->cgroup_id);
        json_text(&json, "path", row->path);
        write_row(&json, summary, row);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_write_regions(&json, &regions);
    json_write_losses(&json, &summary->lost);
    json_close(&json, '}');
    fputc('\n', out);
}
