// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/copy.h"

#include "base/mem.h"

struct interval *interval_create_like(const struct interval *model)
{
    struct interval *interval = interval_create(model->session);

    interval->start_ns = model->start_ns;
    interval->elapsed_ns = model->elapsed_ns;
    interval->end_realtime_ns = model->end_realtime_ns;
    interval->lost = model->lost;
    interval->self_ns = model->self_ns;
    interval->hooks_ns = model->hooks_ns;
    interval->filter = model->filter;
    return interval;
}

struct deadlock *deadlocks_copy(struct arena *arena, const struct deadlock *deadlocks, size_t count)
{
    struct deadlock *copies = arena_copy(arena, deadlocks, count, sizeof(*copies));

    FOR_EACH (copy, copies, count) {
        copy->tids = arena_copy(arena, copy->tids, copy->length, sizeof(pid_t));
        copy->locks = arena_copy(arena, copy->locks, copy->length, sizeof(const struct text *));
    }
    return copies;
}

void thread_copy(struct arena *arena, struct thread *to, const struct thread *from)
{
    *to = *from;
    to->usage = arena_copy(arena, from->usage, 1, sizeof(struct usage));
    if (from->latency)
        to->latency = arena_copy(arena, from->latency, 1, sizeof(struct latency));
    to->waits = arena_copy(arena, from->waits, from->wait_count, sizeof(struct wait));
    to->peers = arena_copy(arena, from->peers, from->peer_count, sizeof(struct peer));
    to->stays = arena_copy(arena, from->stays, from->stay_count, sizeof(struct stay));
}

static void hold_text(const struct text *old, const struct text *text)
{
    // Counts are atomic, and most texts stay as they are.
    if (old != text) {
        text_ref(text);
        text_unref(old);
    }
}

void process_hold(struct process *held, const struct process *process)
{
    struct process next = process ? *process : (struct process){0};

    hold_text(held->comm, next.comm);
    hold_text(held->command_line, next.command_line);
    hold_text(held->user, next.user);
    next.threads = NULL;
    next.thread_count = 0;
    *held = next;
}

void cgroup_table_put(struct table *table, const struct cgroup *cgroup)
{
    struct cgroup *held = table_get(table, cgroup->id);

    if (!held) {
        held = NEW(struct cgroup);
        table_add(table, cgroup->id, held);
    }
    hold_text(held->path, cgroup->path);
    *held = *cgroup;
}

static void free_cgroup(struct cgroup *cgroup)
{
    text_unref(cgroup->path);
    free(cgroup);
}

bool cgroup_table_remove(struct table *table, uint64_t id)
{
    struct cgroup *cgroup = table_get(table, id);

    if (!cgroup)
        return false;
    table_remove(table, id, cgroup);
    free_cgroup(cgroup);
    return true;
}

static int compare_cgroups(const void *a, const void *b)
{
    return COMPARE(((const struct cgroup *)a)->id, ((const struct cgroup *)b)->id);
}

void cgroup_table_read(const struct table *table, struct interval *interval)
{
    struct cgroup *cgroups = ARENA_NEW(&interval->arena, struct cgroup, table->count);
    const struct cgroup *cgroup;

    interval->cgroup_count = 0;
    TABLE_FOR_EACH (cgroup, table)
        cgroups[interval->cgroup_count++] = *cgroup;
    mem_sort(cgroups, interval->cgroup_count, sizeof(*cgroups), compare_cgroups);
    interval->cgroups = cgroups;
}

void cgroup_table_deinit(struct table *table)
{
    struct cgroup *cgroup;

    TABLE_FOR_EACH (cgroup, table)
        free_cgroup(cgroup);
    table_deinit(table);
}

static int compare_placed(const void *left, const void *right)
{
    const struct placed_thread *a = left, *b = right;
    int order = COMPARE(a->process->serial, b->process->serial);

    return order ? order : COMPARE(a->thread.serial, b->thread.serial);
}

static bool starts_process(const struct placed_thread *placed, size_t index)
{
    return !index || placed[index].process->serial != placed[index - 1].process->serial;
}

void interval_place_threads(struct interval *interval, struct placed_thread *placed, size_t count)
{
    size_t process_count = 0;

    mem_sort(placed, count, sizeof(*placed), compare_placed);
    for (size_t i = 0; i < count; i++)
        process_count += starts_process(placed, i);

    struct thread *threads = ARENA_NEW(&interval->arena, struct thread, count);
    struct process *processes = ARENA_NEW(&interval->arena, struct process, process_count);

    interval->processes = processes;
    interval->process_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (starts_process(placed, i)) {
            processes[interval->process_count] = *placed[i].process;
            processes[interval->process_count++].threads = &threads[i];
        }
        threads[i] = placed[i].thread;
        processes[interval->process_count - 1].thread_count++;
    }
}
