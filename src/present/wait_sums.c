// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/wait_sums.h"

#include <stdio.h>

struct summing {
    struct rows *rows;
    struct scope_walk walk;
    enum wait_grain grain;
    struct table sums;
    uint64_t all_ns;
    uint64_t trouble_ns;
    // The threads of a pool mostly wait alike.
    const struct cause *last_cause;
    struct wait_sum *last;
};

static struct wait_sum *find_sum(struct summing *summing, const struct cause *cause)
{
    if (summing->last && cause_equal(summing->last_cause, cause))
        return summing->last;

    uint64_t key = wait_key(cause, summing->grain);
    struct wait_sum *sum = table_get(&summing->sums, key);

    if (!sum) {
        const char *reason = reason_name(cause->reason);

        sum = ARENA_NEW(&summing->rows->arena, struct wait_sum, 1);
        sum->cause = *cause;
        sum->process = summing->walk.process;
        table_add(&summing->sums, key, sum);
        VECTOR_PUSH(summing->rows,
                    (struct row){.key = key,
                                 .name = reason ? reason : time_kind_name(cause->kind),
                                 .interval = summing->walk.interval,
                                 .wait = sum,
                                 .grain = summing->grain});
    }
    sum->many_objects |= !text_equal(sum->cause.object, cause->object);
    summing->last_cause = cause;
    return summing->last = sum;
}

static void add_wait(struct summing *summing, const struct wait *wait)
{
    const struct thread *thread = summing->walk.thread;
    struct wait_sum *sum = find_sum(summing, &wait->cause);

    sum->many_processes |= sum->process != summing->walk.process;
    if (wait->ns > sum->longest_ns && (wait->cause.stack || !sum->cause.stack)) {
        sum->longest_ns = wait->cause.stack ? wait->ns : 0;
        sum->cause.stack = wait->cause.stack;
        sum->process = summing->walk.process;
    }
    sum->ns += wait->ns;
    sum->estimated |= wait->cause.estimated;
    sum->thread_count += sum->last_thread_serial != thread->serial;
    sum->last_thread_serial = thread->serial;
    summing->all_ns += wait->ns;
    summing->trouble_ns += cause_is_trouble(&wait->cause) ? wait->ns : 0;
    if (wait != thread_open_wait(thread))
        return;
    if (!sum->oldest || thread->open_since_ns < sum->oldest->open_since_ns)
        sum->oldest = thread;
    if (wait->cause.holder && (!sum->holder_tid || sum->oldest == thread)) {
        sum->holder_tid = wait->cause.holder;
        sum->holder_process = summing->walk.process;
    }
}

static void finish_sum(struct summing *summing, struct wait_sum *sum)
{
    uint64_t span_ns = MIN(summing->all_ns, summing->walk.interval->elapsed_ns);

    sum->all_ns = summing->all_ns;
    // Beside a far greater trouble, a small one says less than the holder or the idle threads do.
    sum->troubling = cause_is_trouble(&sum->cause) && time_matters(sum->ns, span_ns) &&
                     sum->ns >= MIN(summing->trouble_ns / 100, span_ns / 2);
    sum->cause.cgroup_id = 0;
    sum->cause.holder = 0;
    sum->cause.estimated = false;
    if (sum->many_objects)
        sum->cause.object = NULL;
    if (sum->holder_tid)
        sum->holder = process_find_thread(sum->holder_process, sum->holder_tid);

    const struct wait *held = sum->holder ? holder_wait(sum->holder, sum->cause.object) : NULL;
    struct wait_sum *holders =
        held ? table_get(&summing->sums, wait_key(&held->cause, summing->grain)) : NULL;

    // By object, the holder's sleep is one with every other sleep.
    if (holders && holders != sum && summing->grain != GRAIN_OBJECT)
        holders->blocks = sum;
}

static int rank(const struct row *row)
{
    const struct wait_sum *sum = row->wait;

    if (sum->troubling)
        return 0;
    return sum->blocks ? 1 : 2;
}

static int compare_rows(const void *first, const void *second)
{
    const struct row *a = first;
    const struct row *b = second;

    if (rank(a) != rank(b))
        return rank(a) - rank(b);
    return a->wait->ns != b->wait->ns ? COMPARE(b->wait->ns, a->wait->ns) : COMPARE(a->key, b->key);
}

void rows_add_waits(struct rows *rows, const struct interval *interval, struct scope scope,
                    enum wait_grain grain)
{
    struct summing summing = {
        .rows = rows, .walk = {.interval = interval, .scope = scope}, .grain = grain};
    struct wait_sum *sum;

    while (scope_next(&summing.walk))
        FOR_EACH (wait, summing.walk.thread->waits, summing.walk.thread->wait_count)
            if (scope_has_wait(&summing.walk, summing.walk.thread, wait) &&
                (!scope.wait_key || scope.wait_key == wait_key(&wait->cause, GRAIN_OBJECT)))
                add_wait(&summing, wait);
    TABLE_FOR_EACH (sum, &summing.sums)
        finish_sum(&summing, sum);
    table_deinit(&summing.sums);
    VECTOR_SORT(rows, compare_rows);
}

void wait_rows_tell_apart(const struct row *rows, size_t count)
{
    FOR_EACH (row, rows, count) {
        struct wait_sum *sum = row->wait;

        sum->marks = (struct stack_marks){0};
        FOR_EACH (other, rows, count)
            if (other != row && other->wait->cause.reason == sum->cause.reason &&
                text_equal(other->wait->cause.object, sum->cause.object))
                stack_marks_add(&sum->marks, sum->cause.stack, other->wait->cause.stack);
    }
}

struct amount wait_sum_duration(const struct wait_sum *sum)
{
    struct amount amount;

    snprintf(amount.text, sizeof(amount.text), "%s%.30s", sum->estimated ? "~" : "",
             amount_duration(sum->ns).text);
    return amount;
}
