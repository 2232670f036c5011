// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/copy.h"

#include "base/mem.h"

#define MAX_CGROUP_DEPTH 256

struct interval *interval_create_like(const struct interval *model)
{
    struct interval *interval = interval_create(model->session);

    interval->start_ns = model->start_ns;
    interval->elapsed_ns = model->elapsed_ns;
    interval->end_realtime_ns = model->end_realtime_ns;
    interval->lost = model->lost;
    interval->self_ns = model->self_ns;
    interval->hooks_ns = model->hooks_ns;
    interval->command_pid = model->command_pid;
    interval->machine = model->machine;
    interval->filter = model->filter;
    return interval;
}

void interval_add_note(const struct interval *interval, const char *note)
{
    struct interval *owned = (struct interval *)interval;
    const struct text **notes =
        ARENA_NEW(&owned->arena, const struct text *, owned->note_count + 1);

    // First, where a screen with room for only one shows it.
    notes[0] = text_from(note);
    for (size_t i = 0; i < owned->note_count; i++)
        notes[i + 1] = owned->notes[i];
    owned->notes = notes;
    owned->note_count++;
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

#define COPY_ARRAY(copy, model, items, count)                                                      \
    ((copy)->count = (model)->count,                                                               \
     (copy)->items = arena_copy(arena, (model)->items, (model)->count, sizeof(*(model)->items)))

struct interval *interval_copy(const struct interval *model)
{
    struct interval *copy = interval_create_like(model);
    struct arena *arena = &copy->arena;

    copy->note_count = model->note_count;
    copy->notes = arena_copy(arena, model->notes, model->note_count, sizeof(const struct text *));
    copy->deadlock_count = model->deadlock_count;
    copy->deadlocks = deadlocks_copy(arena, model->deadlocks, model->deadlock_count);
    COPY_ARRAY(copy, model, cpus, cpu_count);
    COPY_ARRAY(copy, model, cgroups, cgroup_count);
    COPY_ARRAY(copy, model, groups, group_count);
    COPY_ARRAY(copy, model, processes, process_count);
    COPY_ARRAY(copy, model, regions, region_count);
    COPY_ARRAY(copy, model, kept_waits, kept_wait_count);
    COPY_ARRAY(copy, model, links, link_count);
    COPY_ARRAY(copy, model, stalls, stall_count);
    COPY_ARRAY(copy, model, goroutines, goroutine_group_count);
    FOR_EACH (cpu, (struct cpu *)copy->cpus, copy->cpu_count)
        if (cpu->usage)
            cpu->usage = arena_copy(arena, cpu->usage, 1, sizeof(*cpu->usage));
    FOR_EACH (region, (struct region *)copy->regions, copy->region_count)
        COPY_ARRAY(region, region, threads, thread_count);
    FOR_EACH (process, (struct process *)copy->processes, copy->process_count) {
        struct thread *threads = ARENA_NEW(arena, struct thread, process->thread_count);

        for (size_t i = 0; i < process->thread_count; i++)
            thread_copy(arena, &threads[i], &process->threads[i]);
        process->threads = threads;
    }
    return copy;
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
    hold_text(held->ending.limit, next.ending.limit);
    for (int i = 0; i < V1_HIERARCHIES; i++)
        hold_text(held->v1_groups[i], next.v1_groups[i]);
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

static void keep_with_ancestors(const struct table *table, uint64_t id, struct table *kept)
{
    for (struct cgroup *cgroup; !table_get(kept, id) && (cgroup = table_get(table, id));
         id = cgroup->parent_id)
        table_add(kept, id, cgroup);
}

// NULL if it has none. The bound is for a damaged file, whose cgroups can form a loop over time.
static struct cgroup *kept_ancestor(const struct table *table, const struct cgroup *cgroup,
                                    const struct table *kept)
{
    for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
        struct cgroup *parent = table_get(kept, cgroup->parent_id);

        if (parent)
            return parent;
        cgroup = table_get(table, cgroup->parent_id);
    }
    return NULL;
}

void cgroup_table_prune(struct table *table, const struct interval *latest, size_t spared,
                        struct table *successors)
{
    struct interval all = {0};
    struct table kept = {0};

    cgroup_table_read(table, &all);
    FOR_EACH (cgroup, latest->cgroups, latest->cgroup_count)
        keep_with_ancestors(table, cgroup->id, &kept);
    for (size_t i = all.cgroup_count; i-- && kept.count < latest->cgroup_count + spared;)
        keep_with_ancestors(table, all.cgroups[i].id, &kept);
    FOR_EACH (cgroup, all.cgroups, all.cgroup_count) {
        struct cgroup *successor = kept_ancestor(table, cgroup, &kept);

        if (successor && !table_get(&kept, cgroup->id))
            table_add(successors, cgroup->id, successor);
    }
    FOR_EACH (cgroup, all.cgroups, all.cgroup_count)
        if (table_get(successors, cgroup->id))
            cgroup_table_remove(table, cgroup->id);
    table_deinit(&kept);
    arena_deinit(&all.arena);
}

uint64_t cgroup_table_successor(const struct table *successors, uint64_t id)
{
    const struct cgroup *successor = table_get(successors, id);

    return successor ? successor->id : id;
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
