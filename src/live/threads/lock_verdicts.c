// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/lock_verdicts.h"

#include "base/clock.h"
#include "base/hash.h"
#include "runtimes/wait_rule.h"

#define LEARNT_LIFE_NS (60 * NS_PER_S)
#define MAX_LEARNT 4096
// For the holders of locks that name none, a refresh looks at this many threads.
#define MAX_COMPARISONS 20000
#define LOCK_FUNCTIONS                                                                             \
    "*pthread_mutex_*|*lll_lock*|*lock_contended*|*lock_slow*|*Mutex*::lock*|*mutex::lock*"

struct learnt_stack {
    enum detail detail;
    uint64_t until_ns; // 0 until the end of the refresh that confirmed it
};

void lock_verdicts_deinit(struct lock_verdicts *verdicts)
{
    table_deinit_with(&verdicts->stacks, free);
    VECTOR_FREE(&verdicts->changed);
}

static const struct cause *open_cause(const struct tracked_thread *thread)
{
    return thread->exited ? NULL : attribution_open_cause(&thread->attribution, &thread->state);
}

static enum verdict verdict_for(enum detail detail)
{
    return detail == DETAIL_POOL ? VERDICT_UNSURE : VERDICT_STALLED;
}

static uint64_t key_of(const struct tracked_thread *thread, const struct stack *stack)
{
    return hash_mix(thread->process->facts.serial, stack->address_hash);
}

// A stall needs no lock to be one, and the user's own rules stand.
static bool may_change(const struct cause *cause, enum detail detail)
{
    return cause->detail != DETAIL_SETTINGS && cause->idle == (detail == DETAIL_UNDER_LOCK);
}

static void change_open_wait(struct lock_verdicts *verdicts, struct tracked_thread *thread,
                             enum detail detail)
{
    const struct cause *cause = open_cause(thread);

    if (!may_change(cause, detail))
        return;

    uint64_t key = key_of(thread, cause->stack);
    struct learnt_stack *learnt = table_get(&verdicts->stacks, key);

    if (!learnt && verdicts->stacks.count < MAX_LEARNT) {
        learnt = NEW(struct learnt_stack);
        table_add(&verdicts->stacks, key, learnt);
    }
    if (learnt)
        *learnt = (struct learnt_stack){.detail = detail};
    changed_verdicts_change(&verdicts->changed, thread, verdict_for(detail), detail);
}

void lock_verdicts_begin(struct lock_verdicts *verdicts, const struct thread_table *table)
{
    changed_verdicts_restore(&verdicts->changed, table);
    verdicts->comparisons_left = MAX_COMPARISONS;
}

// Whether `other` waits for work below the same callers as those that wait for the lock.
static bool shares_the_loop(const struct cause *lock, const struct cause *other)
{
    int callers = frames_find(lock->stack->frames, lock->stack->user_count, LOCK_FUNCTIONS);

    if (!other || callers <= 0 || lock->stack->cut || other->stack->user_count <= callers)
        return false;
    if (other->reason != REASON_CONDITION &&
        (cause_verdict(other) != VERDICT_IDLE || other->reason == REASON_SLEEP))
        return false;
    for (int i = 0; i < callers; i++)
        if (!text_equal(lock->stack->frames[i]->name, other->stack->frames[i]->name))
            return false;
    return true;
}

static bool is_pool(struct lock_verdicts *verdicts, const struct tracked_thread *waiter,
                    const struct tracked_thread *holder)
{
    const struct cause *lock = open_cause(waiter);

    if (!lock || holder)
        return lock && shares_the_loop(lock, open_cause(holder));

    const struct learnt_stack *learnt = table_get(&verdicts->stacks, key_of(waiter, lock->stack));
    if (learnt && !learnt->until_ns && learnt->detail == DETAIL_POOL)
        return true;
    VECTOR_FOR_EACH (other, &waiter->process->threads) {
        if (!verdicts->comparisons_left)
            return false;
        verdicts->comparisons_left--;
        if (shares_the_loop(lock, open_cause(*other)))
            return true;
    }
    return false;
}

// The owner is read a moment after the cut, when the holder may have left the wait that it was in.
static bool was_waiting_at(const struct thread_table *table, const struct tracked_thread *thread,
                           uint64_t time_ns)
{
    struct thread_reading now;

    if (thread->state.since_ns > time_ns ||
        !table->records->ops->read_thread(table->records, thread->slot, false, &now))
        return false;
    // Among many threads, a short wait is over long before their stacks have all been named.
    if (now.state.crossing.start_ns == thread->state.since_ns)
        return now.state.crossing.woken_ns > time_ns;
    return now.state.phase == PHASE_BLOCKED && now.state.since_ns == thread->state.since_ns &&
           (!now.state.woken_ns || now.state.woken_ns > time_ns);
}

void lock_verdicts_note(struct lock_verdicts *verdicts, const struct thread_table *table,
                        struct tracked_thread *waiter, struct tracked_thread *holder,
                        uint64_t owner_read_ns)
{
    if (is_pool(verdicts, waiter, holder))
        change_open_wait(verdicts, waiter, DETAIL_POOL);
    else if (holder && open_cause(holder) && open_cause(holder)->idle &&
             was_waiting_at(table, holder, owner_read_ns))
        change_open_wait(verdicts, holder, DETAIL_UNDER_LOCK);
}

static bool drop_if_expired(void *value, void *cut_ns)
{
    struct learnt_stack *learnt = value;

    learnt->until_ns = learnt->until_ns ?: *(uint64_t *)cut_ns + LEARNT_LIFE_NS;
    if (learnt->until_ns > *(uint64_t *)cut_ns)
        return false;
    free(learnt);
    return true;
}

void lock_verdicts_end(struct lock_verdicts *verdicts, const struct thread_table *table,
                       const struct table *contended, uint64_t cut_ns)
{
    FOR_EACH (process, table->processes.items, contended->count ? table->processes.count : 0)
        if (table_get(contended, (*process)->facts.serial))
            VECTOR_FOR_EACH (thread, &(*process)->threads)
                if (tracked_sleeps_with_gil(*thread))
                    change_open_wait(verdicts, *thread, DETAIL_UNDER_LOCK);
    table_sweep(&verdicts->stacks, drop_if_expired, &cut_ns);
    FOR_EACH (item, table->active.items, verdicts->stacks.count ? table->active.count : 0) {
        struct tracked_thread *thread = *item;

        if (!table_get(contended, thread->process->facts.serial))
            continue;
        VECTOR_FOR_EACH (resolved, &thread->attribution.resolved_waits) {
            struct cause *cause = &resolved->causes[KIND_BLOCKED];
            const struct learnt_stack *learnt =
                cause->stack && resolved->type == RESOLVED_ENDED
                    ? table_get(&verdicts->stacks, key_of(thread, cause->stack))
                    : NULL;

            if (learnt && may_change(cause, learnt->detail)) {
                cause_set_verdict(cause, verdict_for(learnt->detail));
                cause->detail = learnt->detail;
            }
        }
    }
}
