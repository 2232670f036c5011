// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/wait_sums.h"

#include <stdio.h>

struct wait_builder {
    struct row_list *rows;
    struct scope_walk walk;
    enum wait_grain grain;
    struct table sums;
    uint64_t all_ns;
    uint64_t delayed_ns;
    // The threads of a pool mostly wait alike.
    const struct cause *last_cause;
    struct wait_sum *last;
};

static struct wait_sum *find_sum(struct wait_builder *builder, const struct cause *cause)
{
    if (builder->last && cause_equal(builder->last_cause, cause))
        return builder->last;

    uint64_t key = wait_key(cause, builder->grain);
    struct wait_sum *sum = table_get(&builder->sums, key);

    if (!sum) {
        const char *reason = reason_name(cause->reason);

        sum = ARENA_NEW(&builder->rows->arena, struct wait_sum, 1);
        sum->cause = *cause;
        sum->process = builder->walk.process;
        table_add(&builder->sums, key, sum);
        VECTOR_PUSH(builder->rows,
                    (struct row){.key = key,
                                 .name = reason ? reason : time_kind_name(cause->kind),
                                 .interval = builder->walk.interval,
                                 .wait = sum,
                                 .grain = builder->grain});
    }
    sum->many_objects |= !text_equal(sum->cause.object, cause->object);
    builder->last_cause = cause;
    return builder->last = sum;
}

static void add_wait(struct wait_builder *builder, const struct wait *wait)
{
    const struct thread *thread = builder->walk.thread;
    struct wait_sum *sum = find_sum(builder, &wait->cause);

    sum->many_processes |= sum->process != builder->walk.process;
    uint64_t cause_ns = thread_cause_ns(thread, wait);

    if (cause_ns > sum->longest_ns && (wait->cause.stack || !sum->cause.stack)) {
        sum->longest_ns = wait->cause.stack ? cause_ns : 0;
        sum->cause.stack = wait->cause.stack;
        sum->process = builder->walk.process;
    }
    sum->ns += wait->ns;
    if (wait->cause.kind != KIND_QUEUED || thread_feels_queueing(builder->walk.interval, thread))
        sum->felt_ns += wait->ns;
    sum->estimated |= wait->cause.estimated;
    sum->thread_count += sum->last_thread_serial != thread->serial;
    sum->last_thread_serial = thread->serial;
    builder->all_ns += wait->ns;
    builder->delayed_ns += cause_is_delay(&wait->cause) ? wait->ns : 0;
    if (wait != thread_open_wait(thread))
        return;
    if (!sum->oldest || thread->open_since_ns < sum->oldest->open_since_ns)
        sum->oldest = thread;
    if (wait->cause.holder && (!sum->holder_tid || sum->oldest == thread)) {
        sum->holder_tid = wait->cause.holder;
        sum->holder_process = builder->walk.process;
    }
}

static void finish_sum(struct wait_builder *builder, struct wait_sum *sum)
{
    uint64_t span_ns = MIN(builder->all_ns, builder->walk.interval->elapsed_ns);

    sum->all_ns = builder->all_ns;
    // A delay that is tiny beside the others ranks below the holder's and the idle threads' waits.
    sum->notable = cause_is_delay(&sum->cause) && time_matters(sum->ns, span_ns) &&
                   sum->ns >= MIN(builder->delayed_ns / 100, span_ns / 2);
    sum->cause.cgroup_id = 0;
    sum->cause.holder = 0;
    sum->cause.estimated = false;
    if (sum->many_objects)
        sum->cause.object = NULL;
    if (sum->holder_tid)
        sum->holder = process_find_thread(sum->holder_process, sum->holder_tid);

    const struct wait *held = sum->holder ? holder_wait(sum->holder, sum->cause.object) : NULL;
    struct wait_sum *holders =
        held ? table_get(&builder->sums, wait_key(&held->cause, builder->grain)) : NULL;

    // At GRAIN_OBJECT, the holder's sleep shares its sum with every other sleep, so it is not
    // marked.
    if (holders && holders != sum && builder->grain != GRAIN_OBJECT)
        holders->blocks = sum;
}

static int rank(const struct row *row)
{
    const struct wait_sum *sum = row->wait;

    if (sum->notable)
        return 0;
    if (sum->blocks)
        return 1;
    return sum->cause.unsure && time_matters(sum->ns, MIN(sum->all_ns, row->interval->elapsed_ns))
               ? 2
               : 3;
}

static int compare_rows(const void *first, const void *second)
{
    const struct row *a = first;
    const struct row *b = second;

    if (rank(a) != rank(b))
        return rank(a) - rank(b);
    return a->wait->ns != b->wait->ns ? COMPARE(b->wait->ns, a->wait->ns) : COMPARE(a->key, b->key);
}

void rows_add_waits(struct row_list *rows, const struct interval *interval, struct scope scope,
                    enum wait_grain grain)
{
    struct wait_builder builder = {
        .rows = rows, .walk = {.interval = interval, .scope = scope}, .grain = grain};
    struct wait_sum *sum;

    while (scope_next(&builder.walk))
        FOR_EACH (wait, builder.walk.thread->waits, builder.walk.thread->wait_count)
            if (scope_has_wait(&builder.walk, builder.walk.thread, wait) &&
                (!scope.wait_key || scope.wait_key == wait_key(&wait->cause, GRAIN_OBJECT)))
                add_wait(&builder, wait);
    TABLE_FOR_EACH (sum, &builder.sums)
        finish_sum(&builder, sum);
    table_deinit(&builder.sums);
    VECTOR_SORT(rows, compare_rows);
}

static bool look_alike(const struct cause *a, const struct cause *b)
{
    return a->stack && b->stack && a->reason == b->reason && text_equal(a->object, b->object);
}

void wait_rows_tell_apart(const struct row *rows, size_t count)
{
    const struct stack **condensed = mem_alloc(count, sizeof(const struct stack *));

    for (size_t i = 0; i < count; i++) {
        rows[i].wait->marks = (struct stack_marks){0};
        for (size_t j = 0; j < count; j++) {
            if (j == i || !look_alike(&rows[i].wait->cause, &rows[j].wait->cause))
                continue;
            condensed[i] = condensed[i] ?: stack_condense(rows[i].wait->cause.stack);
            condensed[j] = condensed[j] ?: stack_condense(rows[j].wait->cause.stack);
            stack_marks_add(&rows[i].wait->marks, condensed[i], condensed[j]);
        }
    }
    for (size_t i = 0; i < count; i++)
        stack_unref(condensed[i]);
    free(condensed);
}

struct amount wait_sum_duration(const struct wait_sum *sum)
{
    struct amount amount;

    snprintf(amount.text, sizeof(amount.text), "%s%.30s", sum->estimated ? "~" : "",
             amount_duration(sum->ns).text);
    return amount;
}
