// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/steps.h"

#include "base/printable.h"
#include "present/amount.h"
#include "present/step_words.h"
#include "report/line_width.h"

#define LISTED_STEPS 3
#define LISTED_LIVES 6
#define BAR_WIDTH 30
#define LEAST_WORDS_WIDTH 20

// Ends the line, of which `used` cells are written.
static void put_clipped(FILE *out, const char *words, int used)
{
    int room = MAX(line_width(out) - used, LEAST_WORDS_WIDTH);
    bool fits = printable_width(words) <= room;
    char clipped[1024];

    printable_copy(clipped, sizeof(clipped), words, fits ? room : room - 3);
    fprintf(out, "%s%s\n", clipped, fits ? "" : "...");
}

static void write_path(FILE *out, const struct critical_path *path)
{
    uint64_t left_ns = path->wall_ns;

    fprintf(out, "\nThe critical path: where %s of wall time went%s\n",
            amount_duration(path->wall_ns).text,
            path->is_partial ? " (the earliest processes count as their parents)" : "");
    VECTOR_FOR_EACH (step, &path->steps) {
        struct phrase words = {0};
        size_t left = path->steps.count - (step - path->steps.items);

        if (left_ns < path->wall_ns / 100)
            return;
        if (step - path->steps.items == LISTED_STEPS) {
            fprintf(out, "  %5s%% %7s  in %zu more, which --format json lists\n",
                    amount_percent(left_ns, path->wall_ns).text, amount_duration(left_ns).text,
                    left);
            return;
        }
        explain_step(&words, step);
        put_clipped(out, words.text,
                    fprintf(out, "  %5s%% %7s  %-11s %7d  ",
                            amount_percent(step->ns, path->wall_ns).text,
                            amount_duration(step->ns).text, life_doing(step->life),
                            step->life->process->pid));
        left_ns -= MIN(step->ns, left_ns);
    }
}

void steps_write_path(FILE *out, const struct interval *interval)
{
    struct critical_path path;

    critical_path_init(&path, interval);
    if (path.lives.count > 1)
        write_path(out, &path);
    critical_path_deinit(&path);
}

// The command comes first. A parent that only waits has the bar of its child, and says less.
static uint64_t worth(const struct life *life)
{
    uint64_t ns = life->critical_ns;

    FOR_EACH (thread, life->process->threads, life->process->thread_count)
        ns += thread->usage->run_ns;
    return life->depth ? ns : UINT64_MAX;
}

static int compare_worth(const void *a, const void *b)
{
    const struct life *first = *(const struct life *const *)a;
    const struct life *second = *(const struct life *const *)b;

    return COMPARE(worth(second), worth(first)) ?: COMPARE(first, second);
}

static int compare_starts(const void *a, const void *b)
{
    const struct life *first = *(const struct life *const *)a;
    const struct life *second = *(const struct life *const *)b;

    return COMPARE(first->from_ns, second->from_ns) ?: COMPARE(first, second);
}

static void write_bars(FILE *out, const struct critical_path *path)
{
    VECTOR(const struct life *) chosen = {0};

    VECTOR_FOR_EACH (life, &path->lives)
        VECTOR_PUSH(&chosen, life);
    VECTOR_SORT(&chosen, compare_worth);
    chosen.count = MIN(chosen.count, LISTED_LIVES);
    VECTOR_SORT(&chosen, compare_starts);
    fprintf(out, "\n%zu of %zu processes in time; # is on the critical path\n", chosen.count,
            path->lives.count);
    VECTOR_FOR_EACH (life, &chosen) {
        struct life_bar bar = life_bar(path, *life, BAR_WIDTH);
        char cells[BAR_WIDTH + 1] = "";

        for (int i = 0; i < BAR_WIDTH; i++)
            cells[i] = (char)(i < bar.first || i >= bar.end ? ' '
                              : life_is_critical(*life)     ? '#'
                                                            : '-');
        put_clipped(out, life_command(*life),
                    fprintf(out, "  |%s| %7s  ", cells,
                            amount_duration((*life)->to_ns - (*life)->from_ns).text));
    }
    VECTOR_FREE(&chosen);
}

void steps_write_bars(FILE *out, const struct interval *interval)
{
    struct critical_path path;

    critical_path_init(&path, interval);
    if (path.lives.count > 1)
        write_bars(out, &path);
    critical_path_deinit(&path);
}

void steps_write_json(struct json *json, const struct interval *interval)
{
    struct critical_path path;

    critical_path_init(&path, interval);
    if (!path.lives.count) {
        json_null(json, "critical_path");
        return;
    }
    json_open(json, "critical_path", '[');
    VECTOR_FOR_EACH (step, &path.steps) {
        const struct process *process = step->life->process;

        json_open(json, NULL, '{');
        json_id(json, "pid", process->pid);
        json_text(json, "comm", process->comm);
        json_text(json, "command_line", process->command_line);
        json_number(json, "count", step->count);
        json_number(json, "ns", step->ns);
        json_close(json, '}');
    }
    json_close(json, ']');
    critical_path_deinit(&path);
}
