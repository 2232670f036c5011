// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/diff.h"

#include <string.h>

#include "analysis/scale.h"
#include "analysis/stall_sum.h"
#include "base/clock.h"
#include "base/hash.h"

struct diff_builder {
    struct diff *diff;
    struct table commands;
    struct table reasons;
    struct table stacks;
};

bool diff_change_is_known(struct diff_change change)
{
    return change.rate[DIFF_OLD] != UNKNOWN && change.rate[DIFF_NEW] != UNKNOWN;
}

uint64_t diff_change_size(struct diff_change change)
{
    uint64_t old = change.rate[DIFF_OLD], new = change.rate[DIFF_NEW];

    return diff_change_is_known(change) ? MAX(old, new) - MIN(old, new) : 0;
}

static const char *status_of(const uint64_t seen[DIFF_SIDES], struct diff_change change)
{
    if (!diff_change_is_known(change) || (seen[DIFF_OLD] && seen[DIFF_NEW]))
        return NULL;
    return seen[DIFF_NEW] ? "new" : "gone";
}

const char *diff_command_status(const struct diff_command *command)
{
    return status_of(command->process_count, command->measures[DIFF_RUN]);
}

const char *diff_wait_status(const struct diff_wait *wait)
{
    return status_of(wait->ns, wait->change);
}

static bool has_name(const void *command, const void *comm)
{
    return text_equal(((const struct diff_command *)command)->comm, comm);
}

static struct diff_command *command_named(struct diff_builder *builder, const struct text *comm)
{
    struct diff_command *command = table_find(&builder->commands, text_hash(comm), has_name, comm);

    if (!command) {
        command = ARENA_NEW(&builder->diff->arena, struct diff_command, 1);
        command->comm = comm;
        table_add(&builder->commands, text_hash(comm), command);
        VECTOR_PUSH(&builder->diff->commands, command);
    }
    return command;
}

static bool is_same_wait(const void *left, const void *right)
{
    const struct diff_wait *a = left, *b = right;

    return a->command == b->command && a->kind == b->kind && a->reason == b->reason &&
           a->verdict == b->verdict && a->detail == b->detail && stack_equal(a->stack, b->stack);
}

static void add_wait(struct diff_builder *builder, const struct diff_command *command,
                     enum diff_side side, const struct wait *wait, bool by_stack)
{
    const struct cause *cause = &wait->cause;
    struct diff_wait key = {
        command,       by_stack ? cause->stack : NULL, cause->kind,
        cause->reason, .detail = cause->detail,        .verdict = cause_verdict(cause)};
    struct table *table = by_stack ? &builder->stacks : &builder->reasons;
    diff_waits *list = by_stack ? &builder->diff->stacks : &builder->diff->reasons;
    uint64_t hash = hash_mix(hash_mix(text_hash(command->comm), stack_hash(key.stack)), key.reason);
    struct diff_wait *sum = table_find(table, hash, is_same_wait, &key);

    if (!sum) {
        sum = arena_copy(&builder->diff->arena, &key, 1, sizeof(key));
        table_add(table, hash, sum);
        VECTOR_PUSH(list, sum);
    }
    sum->ns[side] += wait->ns;
    sum->estimated |= cause->estimated;
}

static void add_thread(struct diff_builder *builder, struct diff_command *command,
                       enum diff_side side, const struct thread *thread)
{
    uint64_t unsampled_ns = thread->usage->run_ns;

    usage_add(&command->usage[side], thread->usage);
    FOR_EACH (wait, thread->waits, thread->wait_count) {
        const struct cause *cause = &wait->cause;

        if (!wait->ns)
            continue;
        if (cause->kind == KIND_RUN)
            unsampled_ns -= MIN(wait->ns, unsampled_ns);
        else
            add_wait(builder, command, side, wait, false);
        if (cause->stack)
            add_wait(builder, command, side, wait, true);
        else
            command->stackless_ns[side][cause->kind] += wait->ns;
        if (cause->reason == REASON_UNKNOWN)
            command->unnamed_ns[side][cause->kind] += wait->ns;
        if (cause_is_stall(cause))
            command->stalled_ns[side] += wait->ns;
    }
    command->stackless_ns[side][KIND_RUN] += unsampled_ns;
}

static void add_side(struct diff_builder *builder, enum diff_side side)
{
    struct diff *diff = builder->diff;
    const struct interval *total = diff->totals[side];

    FOR_EACH (event, total->session->events, total->session->event_count)
        if (side == DIFF_OLD ||
            session_find_event(diff->totals[DIFF_OLD]->session, text_chars(event->name)) < 0)
            diff->events[diff->event_count++] = event->name;
    FOR_EACH (process, total->processes, total->process_count) {
        struct diff_command *command = command_named(builder, process->comm);

        command->process_count[side] += MAX(process->folded_count, 1);
        FOR_EACH (thread, process->threads, process->thread_count)
            add_thread(builder, command, side, thread);
    }
}

// A command that a side lacks may be among the threads that it could not watch.
static uint64_t rate_of(const struct diff *diff, const struct diff_command *command,
                        enum diff_side side, uint64_t amount)
{
    const struct interval *total = diff->totals[side];

    if (!command->process_count[side] && total->lost.threads)
        return UNKNOWN;
    return scale_rounded(amount, NS_PER_S, total->elapsed_ns);
}

static void rate_command(const struct diff *diff, struct diff_command *command, enum diff_side side)
{
    const struct usage *usage = &command->usage[side];
    uint64_t amounts[ARRAY_LEN(command->measures)] = {
        [DIFF_RUN] = usage->run_ns,
        [DIFF_QUEUED] = usage->queued_ns,
        [DIFF_STALLED] = command->stalled_ns[side],
        [DIFF_BLOCKED] = usage->blocked_ns,
        [DIFF_SWITCHES] = usage->switches,
    };

    for (unsigned i = 0; i < diff->event_count; i++) {
        int event = session_find_event(diff->totals[side]->session, text_chars(diff->events[i]));

        amounts[DIFF_FIRST_EVENT + i] = event < 0 ? UNKNOWN : usage_count(usage, event);
    }
    for (size_t i = 0; i < ARRAY_LEN(amounts); i++)
        command->measures[i].rate[side] = rate_of(diff, command, side, amounts[i]);
}

static void rate_wait(const struct diff *diff, struct diff_wait *wait)
{
    const struct diff_command *command = wait->command;
    uint64_t *rate = wait->change.rate;

    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        rate[side] = rate_of(diff, command, side, wait->ns[side]);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        uint64_t unexplained_ns =
            (wait->stack ? command->stackless_ns : command->unnamed_ns)[side][wait->kind];

        if (!wait->ns[side] && unexplained_ns &&
            rate_of(diff, command, side, unexplained_ns) >= rate[!side] / 2)
            rate[side] = UNKNOWN;
    }
}

static uint64_t command_weight(const struct diff_command *command)
{
    return diff_change_size(command->measures[DIFF_RUN]) +
           diff_change_size(command->measures[DIFF_QUEUED]) +
           diff_change_size(command->measures[DIFF_STALLED]);
}

static int compare_commands(const void *left, const void *right)
{
    const struct diff_command *a = *(void *const *)left, *b = *(void *const *)right;
    int order = COMPARE(command_weight(b), command_weight(a));

    return order ? order : strcmp(text_chars(a->comm), text_chars(b->comm));
}

static int compare_waits(const void *left, const void *right)
{
    const struct diff_wait *a = *(void *const *)left, *b = *(void *const *)right;
    const int orders[] = {
        COMPARE(a->verdict == VERDICT_IDLE, b->verdict == VERDICT_IDLE),
        COMPARE(a->verdict, b->verdict),
        COMPARE(diff_change_is_known(b->change), diff_change_is_known(a->change)),
        COMPARE(diff_change_size(b->change), diff_change_size(a->change)),
        COMPARE(b->ns[DIFF_OLD] + b->ns[DIFF_NEW], a->ns[DIFF_OLD] + a->ns[DIFF_NEW]),
        strcmp(text_chars(a->command->comm), text_chars(b->command->comm)),
        COMPARE(a->reason, b->reason),
        COMPARE(a->kind, b->kind),
        COMPARE(a->detail, b->detail),
    };

    FOR_EACH (order, orders, ARRAY_LEN(orders))
        if (*order)
            return *order;
    return COMPARE(stack_hash(a->stack), stack_hash(b->stack));
}

static void rank_waits(const struct diff *diff, diff_waits *waits)
{
    VECTOR_FOR_EACH (wait, waits)
        rate_wait(diff, *wait);
    VECTOR_SORT(waits, compare_waits);
}

static void match_regions(struct diff *diff, enum diff_side side)
{
    FOR_EACH (region, diff->totals[side]->regions, diff->totals[side]->region_count) {
        size_t i = 0;

        while (i < diff->regions.count && !text_equal(diff->regions.items[i].name, region->name))
            i++;
        if (i == diff->regions.count)
            VECTOR_PUSH(&diff->regions, (struct diff_region){.name = region->name});
        diff->regions.items[i].passes[side] = &region->passes;
    }
}

struct pass_times diff_region_times(const struct diff_region *region)
{
    static const struct passes none;
    struct pass_times times;

    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        const struct passes *passes = region->passes[side] ?: &none;

        times.count[side] = region->passes[side] ? passes->count : UNKNOWN;
        times.wall_ns[side] = scale_rounded(passes->wall_ns, 1, passes->count);
        times.p99_ns[side] = histogram_quantile_ns(&passes->lengths, 0.99);
        times.run_ns[side] = scale_rounded(passes->usage.run_ns, 1, passes->count);
        times.queued_ns[side] = scale_rounded(passes->usage.queued_ns, 1, passes->count);
        times.blocked_ns[side] = scale_rounded(passes->usage.blocked_ns, 1, passes->count);
    }
    return times;
}

void diff_init(struct diff *diff, const struct interval *old, const struct interval *new)
{
    struct diff_builder builder = {.diff = diff};

    *diff = (struct diff){.totals = {old, new}};
    add_side(&builder, DIFF_OLD);
    add_side(&builder, DIFF_NEW);
    VECTOR_FOR_EACH (command, &diff->commands) {
        rate_command(diff, *command, DIFF_OLD);
        rate_command(diff, *command, DIFF_NEW);
    }
    VECTOR_SORT(&diff->commands, compare_commands);
    rank_waits(diff, &diff->reasons);
    rank_waits(diff, &diff->stacks);
    table_deinit(&builder.commands);
    table_deinit(&builder.reasons);
    table_deinit(&builder.stacks);
    match_regions(diff, DIFF_OLD);
    match_regions(diff, DIFF_NEW);
}

void diff_deinit(struct diff *diff)
{
    VECTOR_FREE(&diff->commands);
    VECTOR_FREE(&diff->reasons);
    VECTOR_FREE(&diff->stacks);
    VECTOR_FREE(&diff->regions);
    arena_deinit(&diff->arena);
}
