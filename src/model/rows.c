// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/rows.h"

#include <stdio.h>
#include <string.h>

#include "model/rollup.h"
#include "model/waitsums.h"

void rows_clear(struct rows *rows)
{
    rows->count = 0;
    arena_deinit(&rows->arena);
    rows->arena = (struct arena){0};
}

void rows_deinit(struct rows *rows)
{
    rows_clear(rows);
    VECTOR_FREE(rows);
}

static const char *known_chars(const struct text *text)
{
    return text ? text->chars : NULL;
}

static const char *process_name(struct rows *rows, const struct process *process)
{
    char name[128];

    if (!process->folded_count)
        return known_chars(process->comm);
    snprintf(name, sizeof(name), "%.64s (%u exited)", text_chars(process->comm),
             process->folded_count);
    return arena_copy(&rows->arena, name, strlen(name) + 1, 1);
}

// A process shows the most active state among its threads.
static int state_rank(char state)
{
    if (state == 'R' || state == 'D')
        return state == 'R' ? 4 : 3;
    if (state == 'X' || state == 'Z')
        return 1;
    return state ? 2 : 0;
}

static void add_process(struct rows *rows, struct scope_walk *walk, const struct process *process)
{
    struct row row = {.key = process->serial, .interval = walk->interval, .process = process};
    struct usage *sum = NULL;

    FOR_EACH (thread, process->threads, process->thread_count) {
        const struct usage *usage = scope_usage(walk, thread, &rows->arena);

        if (!usage)
            continue;
        // Most processes have one thread, whose usage needs no copy.
        if (row.usage && !sum)
            row.usage = sum = arena_copy(&rows->arena, row.usage, 1, sizeof(*sum));
        if (sum)
            usage_add(sum, usage);
        else
            row.usage = usage;
        row.thread_count += !thread->exited;
        if (state_rank(thread->state) > state_rank(row.state))
            row.state = thread->state;
    }
    if (row.usage) {
        row.name = process_name(rows, process);
        VECTOR_PUSH(rows, row);
    }
}

void rows_add_processes(struct rows *rows, const struct interval *interval, struct scope scope)
{
    struct scope_walk walk = {.interval = interval, .scope = scope};

    FOR_EACH (process, interval->processes, interval->process_count)
        if (scope_has_process(&scope, process))
            add_process(rows, &walk, process);
}

void rows_add_threads(struct rows *rows, const struct interval *interval, struct scope scope)
{
    struct scope_walk walk = {.interval = interval, .scope = scope};

    FOR_EACH (process, interval->processes, interval->process_count) {
        if (!scope_has_process(&scope, process))
            continue;
        FOR_EACH (thread, process->threads, process->thread_count) {
            struct row row = {
                .key = thread->serial,
                .name =
                    process->folded_count ? process_name(rows, process) : known_chars(thread->comm),
                .interval = interval,
                .usage = scope_usage(&walk, thread, &rows->arena),
                .process = process,
                .thread = thread,
                .thread_count = !thread->exited,
                .state = thread->state,
            };

            if (row.usage && scope_has_thread(&scope, thread))
                VECTOR_PUSH(rows, row);
        }
    }
}

void rows_add_cgroups(struct rows *rows, const struct interval *interval)
{
    struct cgroup_sum *sums = cgroup_sums_create(interval);

    FOR_EACH (cgroup, interval->cgroups, interval->cgroup_count) {
        const struct cgroup_sum *sum = &sums[cgroup - interval->cgroups];
        struct row row = {
            .key = cgroup->id,
            .name = known_chars(cgroup->path),
            .interval = interval,
            .usage = arena_copy(&rows->arena, &sum->usage, 1, sizeof(sum->usage)),
            .cgroup = cgroup,
            .thread_count = sum->thread_count,
        };

        VECTOR_PUSH(rows, row);
    }
    free(sums);
}

void rows_add_cpus(struct rows *rows, const struct interval *interval)
{
    FOR_EACH (cpu, interval->cpus, interval->cpu_count) {
        struct row row = {
            .key = cpu->number, .interval = interval, .usage = cpu->usage, .cpu = cpu};

        VECTOR_PUSH(rows, row);
    }
}

const char *row_cgroup_path(const struct row *row)
{
    const struct cgroup *cgroup = row->cgroup;

    if (row->process)
        cgroup = interval_find_cgroup(row->interval, row->thread ? row->thread->cgroup_id
                                                                 : row->process->cgroup_id);
    return cgroup ? known_chars(cgroup->path) : NULL;
}

struct scope row_scope(const struct row *row, struct scope outer)
{
    if (row->cgroup)
        outer.cgroup_id = row->cgroup->id;
    if (row->process)
        outer.process_serial = row->process->serial;
    if (row->thread)
        outer.thread_serial = row->thread->serial;
    return outer;
}

static bool contains(const char *string, const char *word)
{
    return string && strcasestr(string, word);
}

static bool cause_matches(const struct cause *cause, const char *word)
{
    for (size_t i = 0; i < stack_depth(cause->stack); i++)
        if (contains(text_chars(cause->stack->frames[i]), word))
            return true;
    return contains(text_chars(cause->object), word);
}

bool row_matches(const struct row *row, const char *word)
{
    char *end;
    long number = strtol(word, &end, 10);
    long id = *end || end == word ? -1 : number;

    if (contains(row->name, word) || (row->thread && row->thread->tid == id))
        return true;
    if (row->wait)
        return cause_matches(&row->wait->cause, word);
    if (row->cgroup)
        return contains(row->label, word);
    if (row->cpu)
        return row->cpu->number == id;
    return row->process &&
           (row->process->pid == id || contains(text_chars(row->process->user), word) ||
            contains(text_chars(row->process->command_line), word) ||
            contains(row_cgroup_path(row), word));
}

void row_describe(const struct row *row, char *out, size_t size)
{
    const char *name = row->cgroup ? row_cgroup_path(row) : row->name;

    if (!name)
        name = "-";
    if (row->process && !row->process->folded_count)
        snprintf(out, size, "%s (%d)", name, row->thread ? row->thread->tid : row->process->pid);
    else
        snprintf(out, size, "%s", name);
}
