// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/totals/span_total.h"

#include <string.h>

#include "model/copy.h"

#define DROP_FIRST(vector)                                                                         \
    memmove((vector)->items, (vector)->items + 1,                                                  \
            --(vector)->count * sizeof(__typeof__(*(vector)->items)))

static void add_known(uint64_t *sum, uint64_t part)
{
    *sum = *sum == UNKNOWN || part == UNKNOWN ? UNKNOWN : *sum + part;
}

static int compare_cpus(const void *a, const void *b)
{
    return COMPARE(((const struct cpu_sum *)a)->cpu.number,
                   ((const struct cpu_sum *)b)->cpu.number);
}

static void add_cpus(struct span_total *span, const struct interval *interval)
{
    size_t known = span->cpus.count;
    size_t at = 0;

    FOR_EACH (cpu, interval->cpus, interval->cpu_count) {
        while (at < known && span->cpus.items[at].cpu.number < cpu->number)
            at++;

        bool is_new = at == known || span->cpus.items[at].cpu.number != cpu->number;
        if (is_new)
            VECTOR_PUSH(&span->cpus, (struct cpu_sum){.cpu.number = cpu->number});

        struct cpu_sum *sum = &span->cpus.items[is_new ? span->cpus.count - 1 : at];
        add_known(&sum->cpu.busy_ns, cpu->busy_ns);
        add_known(&sum->cpu.steal_ns, cpu->steal_ns);
        if (cpu->usage)
            usage_add(&sum->usage, cpu->usage);
        else
            sum->usage_unknown = true;
    }
    if (span->cpus.count != known)
        VECTOR_SORT(&span->cpus, compare_cpus);
}

void span_total_note(struct span_total *span, const char *note)
{
    VECTOR_FOR_EACH (known, &span->notes)
        if (!strcmp((*known)->chars, note))
            return;
    if (span->notes.count == SPAN_TOTAL_MAX_NOTES) {
        text_unref(span->notes.items[0]);
        DROP_FIRST(&span->notes);
    }
    VECTOR_PUSH(&span->notes, text_from(note));
}

static void free_deadlock(const struct deadlock *deadlock)
{
    FOR_EACH (lock, deadlock->locks, deadlock->length)
        text_unref(*lock);
    free((void *)deadlock->locks);
    free((void *)deadlock->tids);
}

static void add_deadlock(struct span_total *span, const struct deadlock *deadlock)
{
    size_t length = deadlock->length;
    pid_t *tids = mem_alloc(length, sizeof(pid_t));
    const struct text **locks = mem_alloc(length, sizeof(const struct text *));
    struct deadlock copy = {deadlock->pid, length, tids, locks};

    for (size_t i = 0; i < length; i++) {
        tids[i] = deadlock->tids[i];
        locks[i] = text_ref(deadlock->locks[i]);
    }
    VECTOR_FOR_EACH (known, &span->deadlocks) {
        if (known->pid == copy.pid && known->length == length &&
            !memcmp(known->tids, tids, length * sizeof(pid_t))) {
            free_deadlock(known);
            *known = copy;
            return;
        }
    }
    if (span->deadlocks.count == SPAN_TOTAL_MAX_DEADLOCKS) {
        free_deadlock(span->deadlocks.items);
        DROP_FIRST(&span->deadlocks);
    }
    VECTOR_PUSH(&span->deadlocks, copy);
}

static void set_groups(struct span_total *span, const struct group_state *groups, size_t count)
{
    VECTOR_FOR_EACH (group, &span->groups) {
        text_unref(group->v1_name);
        text_unref(group->name);
    }
    span->groups.count = 0;
    FOR_EACH (group, groups, count) {
        text_ref(group->v1_name);
        text_ref(group->name);
        VECTOR_PUSH(&span->groups, *group);
    }
}

void span_total_add(struct span_total *span, const struct interval *interval)
{
    struct interval *sum = &span->sum;

    if (!sum->session) {
        sum->session = session_ref(interval->session);
        sum->start_ns = interval->start_ns;
    } else if (!text_equal(sum->filter, interval->filter)) {
        span_total_note(span, "the filter changed within this span; the latest is shown");
    }
    text_assign(&sum->filter, interval->filter);
    sum->elapsed_ns += interval->elapsed_ns;
    sum->end_realtime_ns = interval->end_realtime_ns;
    sum->command_pid = interval->command_pid;
    for (int i = 0; i < MACHINE_FIGURES; i++) {
        if (i < MACHINE_FIRST_SUM)
            sum->machine.of[i] = interval->machine.of[i];
        else
            add_known(&sum->machine.of[i], interval->machine.of[i]);
    }
    if (interval->group_count)
        set_groups(span, interval->groups, interval->group_count);
    sum->lost.stacks += interval->lost.stacks;
    sum->lost.threads += interval->lost.threads;
    sum->lost.events += interval->lost.events;
    add_known(&sum->self_ns, interval->self_ns);
    add_known(&sum->hooks_ns, interval->hooks_ns);
    add_cpus(span, interval);
    FOR_EACH (note, interval->notes, interval->note_count)
        span_total_note(span, text_chars(*note));
    FOR_EACH (deadlock, interval->deadlocks, interval->deadlock_count)
        add_deadlock(span, deadlock);
    region_sum_add(&span->regions, interval);
    goroutine_list_deinit(&span->goroutines);
    FOR_EACH (group, interval->goroutines, interval->goroutine_group_count)
        goroutine_list_add(&span->goroutines, group);
    stall_list_add_interval(&span->stalls, interval);
    chain_set_add_interval(&span->chains, interval);
    if (span->chains.overflowed)
        span_total_note(span, "there are too many chains of waits, so the briefest name no other "
                              "side; a shorter span has them");
}

struct interval *span_total_read(const struct span_total *span)
{
    struct interval *interval = interval_create_like(&span->sum);
    struct arena *arena = &interval->arena;
    struct cpu *cpus = ARENA_NEW(arena, struct cpu, span->cpus.count);

    VECTOR_FOR_EACH (sum, &span->cpus) {
        struct cpu *cpu = &cpus[interval->cpu_count++];

        *cpu = sum->cpu;
        if (!sum->usage_unknown)
            cpu->usage = arena_copy(arena, &sum->usage, 1, sizeof(sum->usage));
    }
    interval->cpus = cpus;
    interval->note_count = span->notes.count;
    interval->notes =
        arena_copy(arena, span->notes.items, span->notes.count, sizeof(const struct text *));
    interval->deadlock_count = span->deadlocks.count;
    interval->deadlocks = deadlocks_copy(arena, span->deadlocks.items, span->deadlocks.count);
    region_sum_read(&span->regions, interval);
    interval->goroutines = arena_copy(arena, span->goroutines.items, span->goroutines.count,
                                      sizeof(struct goroutine_group));
    interval->goroutine_group_count = span->goroutines.count;
    chain_set_read(&span->chains, interval);
    stall_list_read(&span->stalls, interval);
    interval->groups =
        arena_copy(arena, span->groups.items, span->groups.count, sizeof(struct group_state));
    interval->group_count = span->groups.count;
    return interval;
}

void span_total_deinit(struct span_total *span)
{
    VECTOR_FOR_EACH (note, &span->notes)
        text_unref(*note);
    VECTOR_FOR_EACH (deadlock, &span->deadlocks)
        free_deadlock(deadlock);
    VECTOR_FREE(&span->notes);
    VECTOR_FREE(&span->deadlocks);
    VECTOR_FREE(&span->cpus);
    region_sum_deinit(&span->regions);
    goroutine_list_deinit(&span->goroutines);
    chain_set_deinit(&span->chains);
    stall_list_deinit(&span->stalls);
    set_groups(span, NULL, 0);
    VECTOR_FREE(&span->groups);
    text_unref(span->sum.filter);
    session_unref(span->sum.session);
}
