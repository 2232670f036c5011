// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/clock.h"
#include "report/diff.h"
#include "report/json.h"
#include "report/syntax/json_writer.h"

#define JSON_VERSION 1

static const char *const side_keys[DIFF_SIDES] = {"old", "new"};
static const char *const measure_keys[DIFF_SWITCHES] = {
    [DIFF_RUN] = "run_ns_per_s",
    [DIFF_QUEUED] = "queued_ns_per_s",
    [DIFF_STALLED] = "stalled_ns_per_s",
    [DIFF_BLOCKED] = "blocked_ns_per_s",
};

static void write_pair(struct json *json, const char *key, const uint64_t values[DIFF_SIDES])
{
    json_open(json, key, '{');
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        json_number(json, side_keys[side], values[side]);
    json_close(json, '}');
}

// The model's rates are whole, which would make 0 of a count that is rare.
static void write_count_rates(struct json *json, const char *key, const struct diff *diff,
                              const struct diff_command *command, size_t measure)
{
    json_open(json, key, '{');
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        const struct interval *total = diff->totals[side];
        const struct usage *usage = &command->usage[side];

        if (command->measures[measure].rate[side] == UNKNOWN) {
            json_null(json, side_keys[side]);
            continue;
        }

        uint64_t count = measure == DIFF_SWITCHES
                             ? usage->switches
                             : usage_count(usage, session_find_event(total->session, key));

        json_real(json, side_keys[side], (double)count * NS_PER_S / (double)total->elapsed_ns);
    }
    json_close(json, '}');
}

static void write_side(struct json *json, const char *key, const char *name,
                       const struct interval *total)
{
    json_open(json, key, '{');
    json_string(json, "file", name);
    json_text(json, "host", total->session->host);
    json_time(json, "time", total->end_realtime_ns);
    json_number(json, "elapsed_ns", total->elapsed_ns);
    json_text(json, "filter", total->filter);
    json_write_losses(json, &total->lost);
    json_texts(json, "notes", total->notes, total->note_count);
    json_close(json, '}');
}

static void write_command(struct json *json, const struct diff *diff,
                          const struct diff_command *command)
{
    json_open(json, NULL, '{');
    json_text(json, "comm", command->comm);
    json_string(json, "status", diff_command_status(command));
    write_pair(json, "count", command->process_count);
    for (size_t i = 0; i < DIFF_SWITCHES; i++)
        write_pair(json, measure_keys[i], command->measures[i].rate);
    write_count_rates(json, "switches_per_s", diff, command, DIFF_SWITCHES);
    json_open(json, "counters_per_s", '{');
    for (unsigned i = 0; i < diff->event_count; i++)
        write_count_rates(json, text_chars(diff->events[i]), diff, command, DIFF_FIRST_EVENT + i);
    json_close(json, '}');
    json_close(json, '}');
}

static void write_wait(struct json *json, const struct diff_wait *wait)
{
    json_open(json, NULL, '{');
    json_text(json, "comm", wait->command->comm);
    json_string(json, "status", diff_wait_status(wait));
    json_string(json, "kind", time_kind_name(wait->kind));
    json_string(json, "reason", reason_name(wait->reason));
    json_bool(json, "idle", wait->verdict != VERDICT_STALLED);
    json_string(json, "verdict",
                wait->kind == KIND_BLOCKED && wait->reason ? verdict_name(wait->verdict) : NULL);
    json_string(json, "detail", detail_name(wait->detail));
    json_bool(json, "estimated", wait->estimated);
    write_pair(json, "ns_per_s", wait->change.rate);
    if (wait->stack)
        json_write_frames(json, wait->stack);
    json_close(json, '}');
}

static void write_waits(struct json *json, const char *key, const diff_waits *waits)
{
    json_open(json, key, '[');
    VECTOR_FOR_EACH (wait, waits)
        write_wait(json, *wait);
    json_close(json, ']');
}

static void write_region(struct json *json, const struct diff_region *region)
{
    const struct pass_times times = diff_region_times(region);

    json_open(json, NULL, '{');
    json_text(json, "name", region->name);
    write_pair(json, "count", times.count);
    write_pair(json, "wall_ns_per_pass", times.wall_ns);
    write_pair(json, "run_ns_per_pass", times.run_ns);
    write_pair(json, "queued_ns_per_pass", times.queued_ns);
    write_pair(json, "blocked_ns_per_pass", times.blocked_ns);
    write_pair(json, "p99_ns", times.p99_ns);
    json_close(json, '}');
}

void diff_write_json(FILE *out, const struct diff *diff, const char *const names[DIFF_SIDES])
{
    struct json json = {.out = out};

    json_open(&json, NULL, '{');
    json_number(&json, "version", JSON_VERSION);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        write_side(&json, side_keys[side], names[side], diff->totals[side]);
    json_open(&json, "processes", '[');
    VECTOR_FOR_EACH (command, &diff->commands)
        write_command(&json, diff, *command);
    json_close(&json, ']');
    write_waits(&json, "reasons", &diff->reasons);
    write_waits(&json, "stacks", &diff->stacks);
    json_open(&json, "regions", '[');
    VECTOR_FOR_EACH (region, &diff->regions)
        write_region(&json, region);
    json_close(&json, ']');
    json_close(&json, '}');
    fputc('\n', out);
}
