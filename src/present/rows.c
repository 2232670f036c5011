// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/rows.h"

#include <stdio.h>
#include <string.h>

void rows_clear(struct row_list *rows)
{
    rows->count = 0;
    arena_deinit(&rows->arena);
    rows->arena = (struct arena){0};
}

void rows_deinit(struct row_list *rows)
{
    rows_clear(rows);
    VECTOR_FREE(rows);
}

static const char *known_chars(const struct text *text)
{
    return text ? text->chars : NULL;
}

// Such as "postgres: checkpointer", which tells it from the others of that name.
static bool has_title(const struct process *process)
{
    size_t length = process->comm ? process->comm->length : 0;
    const char *line = text_chars(process->command_line);

    return length && !strncmp(line, process->comm->chars, length) &&
           !strncmp(line + length, ": ", 2);
}

static const char *process_name(struct row_list *rows, const struct process *process)
{
    char name[128];

    if (!process->folded_count)
        return rows->has_whole_names && has_title(process) ? process->command_line->chars
                                                           : known_chars(process->comm);
    snprintf(name, sizeof(name), "%.64s (%u exited)", text_chars(process->comm),
             process->folded_count);
    return arena_copy(&rows->arena, name, strlen(name) + 1, 1);
}

static int state_rank(char state)
{
    if (state == 'R' || state == 'D')
        return state == 'R' ? 4 : 3;
    if (state == 'X' || state == 'Z')
        return 1;
    return state ? 2 : 0;
}

void row_add_state(struct row *row, char state)
{
    if (state != row->state && state_rank(state) > state_rank(row->state))
        row->state = state;
}

static void add_wait(struct stall_sum *stalls, const struct interval *interval,
                     const struct thread *thread, const struct wait *wait)
{
    stall_sum_add_wait(stalls, wait);
    if (wait->cause.kind == KIND_QUEUED && thread_feels_queueing(interval, thread))
        stalls->queued_ns += wait->ns;
}

static void add_ending(struct row *row, const struct process *process)
{
    row->ending = process_ending(process);
    row->ending_count = row->ending ? MAX(process->folded_count, 1) : 0;
}

static void add_stalls(struct row *row, struct scope_walk *walk, const struct thread *thread)
{
    FOR_EACH (wait, thread->waits, thread->wait_count)
        if (!cause_is_idle(&wait->cause) && scope_has_wait(walk, thread, wait))
            add_wait(&row->stalls, walk->interval, thread, wait);
    if (walk->interval->deadlock_count && thread_deadlock(walk->interval, thread))
        row->stalls.deadlocked = true;
}

static void add_process(struct row_list *rows, struct scope_walk *walk,
                        const struct process *process)
{
    struct row row = {.key = process->serial,
                      .interval = walk->interval,
                      .process = process,
                      .root_of = root_causes_of(rows->causes, process->serial),
                      .kernel = process->kernel};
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
        row_add_state(&row, thread->state);
        add_stalls(&row, walk, thread);
    }
    if (row.usage) {
        row.name = process_name(rows, process);
        add_ending(&row, process);
        VECTOR_PUSH(rows, row);
    }
}

void rows_add_processes(struct row_list *rows, const struct interval *interval, struct scope scope)
{
    struct scope_walk walk = {.interval = interval, .scope = scope};

    FOR_EACH (process, interval->processes, interval->process_count)
        if (scope_has_process(&scope, process))
            add_process(rows, &walk, process);
}

// From each holder's tid to a wait for its lock.
static void find_holders(struct table *holders, const struct process *process)
{
    FOR_EACH (thread, process->threads, process->thread_count) {
        const struct wait *open = thread_open_wait(thread);

        if (open && open->cause.holder && !table_get(holders, open->cause.holder))
            table_add(holders, open->cause.holder, (void *)&open->cause);
    }
}

void rows_add_threads(struct row_list *rows, const struct interval *interval, struct scope scope)
{
    struct scope_walk walk = {.interval = interval, .scope = scope};

    FOR_EACH (process, interval->processes, interval->process_count) {
        if (!scope_has_process(&scope, process))
            continue;

        struct table holders = {0};
        find_holders(&holders, process);
        FOR_EACH (thread, process->threads, process->thread_count) {
            struct row row = {
                .key = thread->serial,
                .name = process->folded_count
                            ? process_name(rows, process)
                            : known_chars(rows->has_whole_names && thread->name ? thread->name
                                                                                : thread->comm),
                .interval = interval,
                .usage = scope_usage(&walk, thread, &rows->arena),
                .process = process,
                .thread = thread,
                .thread_count = !thread->exited,
                .state = thread->state,
                .kernel = process->kernel,
                .holds = thread->exited ? NULL : table_get(&holders, thread->tid),
                .root_of = root_causes_of(rows->causes, thread->serial),
            };

            if (row.usage && scope_has_thread(&scope, thread)) {
                add_stalls(&row, &walk, thread);
                // The others may have exited long before.
                if (thread->tid == process->pid)
                    add_ending(&row, process);
                VECTOR_PUSH(rows, row);
            }
        }
        table_deinit(&holders);
    }
}

void rows_add_tasks(struct row_list *rows, const struct interval *interval, struct scope scope,
                    const struct table_options *options)
{
    if (options->threads && !options->group)
        rows_add_threads(rows, interval, scope);
    else
        rows_add_processes(rows, interval, scope);
    if (options->group && !scope.command_key)
        rows_fold_commands(rows);
}

// `rows` are those of the interval's cgroups, in its order.
static void add_to_ancestors(struct row *rows, const struct interval *interval, uint64_t id,
                             const struct stall_sum *stalls)
{
    // Parents can form a loop in a damaged file.
    for (size_t left = MIN(interval->cgroup_count, MAX_CGROUP_DEPTH); left; left--) {
        const struct cgroup *cgroup = interval_find_cgroup(interval, id);

        if (!cgroup)
            return;
        stall_sum_add(&rows[cgroup - interval->cgroups].stalls, stalls);
        id = cgroup->parent_id;
    }
}

static void add_cgroup_stalls(struct row *rows, const struct interval *interval)
{
    struct scope_walk walk = {.interval = interval};

    while (scope_next(&walk)) {
        const struct thread *thread = walk.thread;

        FOR_EACH (wait, thread->waits, thread->wait_count) {
            if (wait->cause.idle || wait->cause.kind == KIND_RUN)
                continue;

            struct stall_sum stalls = {.deadlocked = wait == thread_open_wait(thread) &&
                                                     thread_deadlock(interval, thread)};
            add_wait(&stalls, interval, thread, wait);
            add_to_ancestors(rows, interval, cause_cgroup_id(&wait->cause, thread), &stalls);
        }
    }
}

void rows_add_cgroups(struct row_list *rows, const struct interval *interval)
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
            .group = interval_find_group(interval, cgroup->id),
            .thread_count = sum->thread_count,
        };

        VECTOR_PUSH(rows, row);
    }
    free(sums);
    if (interval->cgroup_count)
        add_cgroup_stalls(rows->items + rows->count - interval->cgroup_count, interval);
}

void rows_add_cpus(struct row_list *rows, const struct interval *interval)
{
    FOR_EACH (cpu, interval->cpus, interval->cpu_count) {
        struct row row = {
            .key = cpu->number, .interval = interval, .usage = cpu->usage, .cpu = cpu};

        VECTOR_PUSH(rows, row);
    }
}

uint64_t row_span_ns(const struct row *row)
{
    return MIN(usage_life_ns(row->usage), row->interval->elapsed_ns);
}

const struct goroutine_group *row_stalled_goroutines(const struct row *row)
{
    const struct goroutine_group *first = NULL;

    if (row->process && !row->thread && !row->folded)
        process_goroutines(row->interval, row->process, &first);
    return first && goroutine_group_is_stalled(first) ? first : NULL;
}

bool row_is_idle(const struct row *row)
{
    if (row->wait)
        return wait_sum_is_idle(row->wait);
    if (!row->usage || row->cgroup || row->cpu || row->holds || row->root_of ||
        row->stalls.deadlocked || row_was_struck(row) || row_stalled_goroutines(row))
        return false;
    if (row->folded == FOLDED_IDLE)
        return true;
    // Time without a stack may be a stall, so it is idle only beside waits known to be.
    return row->stalls.unknown_ns < row->usage->blocked_ns &&
           !time_matters(row->usage->run_ns + row->stalls.queued_ns + row->stalls.stalled_ns +
                             row->stalls.unsure_ns,
                         row_span_ns(row));
}

void rows_add_v1_groups(struct row_list *rows, const struct interval *interval)
{
    FOR_EACH (group, interval->groups, interval->group_count) {
        if (!group->v1_name)
            continue;

        struct scope_walk walk = {interval, .scope.v1_group = group->id};
        struct usage *usage = ARENA_NEW(&rows->arena, struct usage, 1);
        struct row row = {group->id, group->v1_name->chars, interval, usage, .group = group};

        while (scope_next(&walk)) {
            usage_add(usage, walk.thread->usage);
            row.thread_count += !walk.thread->exited;
            add_stalls(&row, &walk, walk.thread);
        }
        VECTOR_PUSH(rows, row);
    }
}

const char *row_cgroup_path(const struct row *row)
{
    const struct cgroup *cgroup = row->cgroup;

    if (row->group && row->group->v1_name)
        return row->group->v1_name->chars;
    if (row->process)
        cgroup = interval_find_cgroup(row->interval, row->thread ? row->thread->cgroup_id
                                                                 : row->process->cgroup_id);
    return cgroup ? known_chars(cgroup->path) : NULL;
}

struct scope row_scope(const struct row *row, struct scope outer)
{
    if (row->cgroup)
        outer.cgroup_id = row->cgroup->id;
    else if (row->group)
        outer.v1_group = row->group->id;
    if (row->process)
        outer.process_serial = row->process->serial;
    if (row->thread)
        outer.thread_serial = row->thread->serial;
    if (row->folded == FOLDED_COMMAND)
        outer.command_key = row->key;
    if (row->folded == FOLDED_IDLE)
        outer.idle_key = row->key;
    if (row->wait && row->grain == GRAIN_OBJECT)
        outer.wait_key = row->key;
    return outer;
}

static bool contains(const char *string, const char *word)
{
    return string && strcasestr(string, word);
}

static bool cause_matches(const struct cause *cause, const char *word)
{
    for (size_t i = 0; i < stack_depth(cause->stack); i++)
        if (contains(text_chars(cause->stack->frames[i]->name), word))
            return true;
    return contains(text_chars(cause->object), word) ||
           contains(detail_name(cause->detail), word) || contains(text_chars(cause->limit), word);
}

bool row_matches(const struct row *row, const char *word)
{
    char *end;
    long number = strtol(word, &end, 10);
    long id = *end || end == word ? -1 : number;

    if (contains(row->name, word) || contains(row->why, word) ||
        (row->thread && row->thread->tid == id))
        return true;
    if (row->wait)
        return cause_matches(&row->wait->cause, word);
    if (row->cgroup || row->group)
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
    if (row->process && !row->thread && !row->folded && has_title(row->process)) {
        snprintf(out, size, "%s (%d)", row->process->comm->chars, row->process->pid);
        return;
    }

    const char *name = row->cgroup ? row_cgroup_path(row) : row->name;

    if (!name)
        name = "-";
    if (row->process && !row->process->folded_count)
        snprintf(out, size, "%s (%d)", name, row->thread ? row->thread->tid : row->process->pid);
    else if (row->wait && row->wait->cause.object)
        snprintf(out, size, "%s %s", name, cause_object_name(&row->wait->cause));
    else
        snprintf(out, size, "%s", name);
}

const char *rows_keep(struct row_list *rows, const char *string)
{
    return arena_copy(&rows->arena, string, strlen(string) + 1, 1);
}
