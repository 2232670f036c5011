// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/restack.h"

#include "base/mem.h"
#include "model/copy.h"

struct restacking {
    stack_replacer *replace;
    void *context;
    struct arena *arena;
    struct table replacements; // by the old stack's address
};

// Returns whether the names have changed.
static bool restack(struct restacking *work, const struct stack **stack,
                    const struct process *process, pid_t pid)
{
    const struct stack *old = *stack;

    if (!old)
        return false;
    *stack = table_get(&work->replacements, (uintptr_t)old);
    if (!*stack) {
        *stack = work->replace(work->context, old, process, pid);
        table_add(&work->replacements, (uintptr_t)old, (void *)*stack);
    }
    return (*stack)->hash != old->hash;
}

struct ranked_wait {
    const struct wait *wait;
    const struct ranked_wait *first; // of those with an equal cause
    uint64_t group_ns;               // in that first one
};

static bool has_cause(const void *ranked, const void *cause)
{
    return cause_equal(&((const struct ranked_wait *)ranked)->wait->cause, cause);
}

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked_wait *a = *(struct ranked_wait *const *)left;
    const struct ranked_wait *b = *(struct ranked_wait *const *)right;

    return COMPARE(b->first->group_ns, a->first->group_ns)
               ?: COMPARE(a->first, b->first) ?: COMPARE(a, b);
}

// The longest group comes first, as in a total.
static void regroup(struct arena *arena, struct thread *thread)
{
    struct ranked_wait *ranked = mem_alloc(thread->wait_count, sizeof(*ranked));
    struct ranked_wait **order = mem_alloc(thread->wait_count, sizeof(struct ranked_wait *));
    struct wait *waits = ARENA_NEW(arena, struct wait, thread->wait_count);
    struct table groups = {0};
    uint32_t open_wait = 0;

    for (uint32_t i = 0; i < thread->wait_count; i++) {
        const struct wait *wait = &thread->waits[i];
        uint64_t hash = cause_hash(&wait->cause);
        struct ranked_wait *first = table_find(&groups, hash, has_cause, &wait->cause);

        order[i] = &ranked[i];
        if (!first)
            table_add(&groups, hash, first = &ranked[i]);
        ranked[i] = (struct ranked_wait){wait, .first = first};
        first->group_ns += wait->ns;
    }
    mem_sort((void *)order, thread->wait_count, sizeof(struct ranked_wait *), compare_ranked);
    for (uint32_t i = 0; i < thread->wait_count; i++) {
        waits[i] = *order[i]->wait;
        if (order[i] - ranked + 1 == thread->open_wait)
            open_wait = i + 1;
    }
    thread->waits = waits;
    thread->open_wait = open_wait;
    table_deinit(&groups);
    free((void *)order);
    free(ranked);
}

static void restack_thread(struct restacking *work, const struct process *process,
                           struct thread *thread)
{
    bool is_renamed = false;

    FOR_EACH (wait, (struct wait *)thread->waits, thread->wait_count)
        is_renamed |= restack(work, &wait->cause.stack, process, process->pid);
    if (is_renamed)
        regroup(work->arena, thread);
    FOR_EACH (peer, (struct peer *)thread->peers, thread->peer_count) {
        restack(work, &peer->waited, process, process->pid);
        restack(work, &peer->stack, NULL, peer->pid);
    }
}

static void release_stack(void *stack)
{
    stack_unref(stack);
}

const struct interval *interval_restack(const struct interval *interval, stack_replacer *replace,
                                        void *context)
{
    struct interval *copy = interval_copy(interval);
    struct restacking work = {replace, context, .arena = &copy->arena};

    FOR_EACH (process, copy->processes, copy->process_count)
        FOR_EACH (thread, (struct thread *)process->threads, process->thread_count)
            restack_thread(&work, process, thread);
    FOR_EACH (link, (struct chain_link *)copy->links, copy->link_count)
        restack(&work, &link->cause.stack, NULL, link->pid);
    FOR_EACH (stall, (struct stall *)copy->stalls, copy->stall_count) {
        restack(&work, &stall->victim.cause.stack, NULL, stall->victim.pid);
        restack(&work, &stall->culprit.cause.stack, NULL, stall->culprit.pid);
        restack(&work, &stall->root.cause.stack, NULL, stall->root.pid);
    }
    FOR_EACH (group, (struct goroutine_group *)copy->goroutines, copy->goroutine_group_count)
        restack(&work, &group->cause.stack, NULL, group->pid);
    FOR_EACH (wait, (struct kept_wait *)copy->kept_waits, copy->kept_wait_count) {
        restack(&work, &wait->cause.stack, NULL, 0);
        restack(&work, &wait->other.waited, NULL, 0);
        restack(&work, &wait->other.stack, NULL, wait->other.pid);
    }
    interval_seal(copy);
    table_deinit_with(&work.replacements, release_stack);
    return copy;
}
