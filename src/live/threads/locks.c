// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/locks.h"

#include "base/hash.h"

// A process is contended if its waits for locks add up to this part of an interval.
#define CONTENDED_FRACTION 20

struct lock {
    uint64_t process_serial;
    uint64_t address;
    const struct text *name;
    uint64_t read_ns;
    // The owner at read_ns, by its record, since its tracked_thread can go away.
    uint32_t owner_slot;
    uint64_t owner_serial; // 0 if it was no live thread of the process
    uint64_t reviewed;     // the last walk that met it
};

static void lock_destroy(struct lock *lock)
{
    text_unref(lock->name);
    free(lock);
}

static void add_contention(struct locks *locks, const struct tracked_thread *thread, uint64_t ns)
{
    uint64_t serial = thread->process->facts.serial;
    uint64_t *waited_ns = table_get(&locks->contention, serial);

    if (!waited_ns) {
        waited_ns = NEW(uint64_t);
        table_add(&locks->contention, serial, waited_ns);
    }
    *waited_ns += ns;
}

static void forget_contention(struct locks *locks)
{
    uint64_t *waited_ns;

    TABLE_FOR_EACH (waited_ns, &locks->contention)
        free(waited_ns);
    table_deinit(&locks->contention);
}

void locks_deinit(struct locks *locks)
{
    struct lock *lock;

    TABLE_FOR_EACH (lock, &locks->by_address)
        lock_destroy(lock);
    table_deinit(&locks->by_address);
    VECTOR_FREE(&locks->waiters);
    lock_verdicts_deinit(&locks->verdicts);
    forget_contention(locks);
}

static bool is_same_lock(const void *value, const void *wanted)
{
    const struct lock *a = value;
    const struct lock *b = wanted;

    return a->process_serial == b->process_serial && a->address == b->address;
}

static struct lock *lock_for(struct locks *locks, const struct tracked_thread *thread,
                             uint64_t address)
{
    struct lock wanted = {.process_serial = thread->process->facts.serial, .address = address};
    uint64_t hash = hash_mix(wanted.process_serial, address);
    struct lock *lock = table_find(&locks->by_address, hash, is_same_lock, &wanted);

    if (!lock) {
        lock = NEW(struct lock);
        *lock = wanted;
        table_add(&locks->by_address, hash, lock);
    }
    return lock;
}

static bool is_asleep_since(const struct tracked_thread *thread, uint64_t time_ns)
{
    return !thread->exited && thread->state.phase == PHASE_BLOCKED && !thread->state.woken_ns &&
           thread->state.since_ns <= time_ns;
}

// The owner, if it was read after the cut or has not run since it was read.
static struct tracked_thread *holder_of(const struct lock *lock,
                                        const struct thread_table *thread_table, uint64_t cut_ns)
{
    struct tracked_thread *owner =
        lock->owner_serial ? thread_table->by_slot.items[lock->owner_slot] : NULL;

    if (!owner || owner->serial != lock->owner_serial)
        return NULL;
    return lock->read_ns >= cut_ns || is_asleep_since(owner, lock->read_ns) ? owner : NULL;
}

static bool drop_if_unmet(void *value, void *walk)
{
    struct lock *lock = value;
    bool is_unmet = lock->reviewed != *(uint64_t *)walk;

    if (is_unmet)
        lock_destroy(lock);
    return is_unmet;
}

// Young waits are usually left to end by themselves. But a busy lock has no others: its waiters
// lead to its holder, and the holder's own wait says what it is doing.
static void fetch_young_waits(const struct locks *locks, const struct thread_table *thread_table,
                              struct flush_request *flush)
{
    VECTOR_FOR_EACH (process, &thread_table->processes) {
        const uint64_t *waited_ns = table_get(&locks->contention, (*process)->facts.serial);

        if (!waited_ns || *waited_ns < flush->interval_ns / CONTENDED_FRACTION)
            continue;
        VECTOR_FOR_EACH (item, &(*process)->threads) {
            const struct tracked_thread *thread = *item;

            if (thread->watched && !thread->exited && thread->state.phase != PHASE_RUNNING &&
                thread->state.since_ns > thread_table->scope.interval_start_ns)
                VECTOR_PUSH(&flush->targets, (struct wanted_stack){{thread->slot, thread->tid},
                                                                   thread->state.since_ns});
        }
    }
}

void locks_review(struct locks *locks, const struct thread_table *thread_table,
                  struct flush_request *flush, uint64_t now_ns)
{
    uint64_t walk = ++locks->walks;
    size_t kept = 0;

    locks->review_ns = now_ns;
    VECTOR_FOR_EACH (waiter, &locks->waiters) {
        struct tracked_thread *thread = *waiter;
        struct lock *lock = thread->lock_wait.lock;

        bool matters =
            thread->watched || thread->followed_ns >= thread_table->scope.interval_start_ns;

        if (!matters || !is_asleep_since(thread, thread->lock_wait.start_ns)) {
            bool may_resume = thread->lock_wait.is_polled && thread->lock_wait.was_in_cycle;

            thread->lock_wait =
                (struct lock_wait){.start_ns = now_ns, .resumes = may_resume ? lock->address : 0};
            continue;
        }
        locks->waiters.items[kept++] = thread;
        add_contention(locks, thread, flush->interval_ns);
        if (lock->reviewed != walk && !holder_of(lock, thread_table, UINT64_MAX))
            VECTOR_PUSH(&flush->targets,
                        (struct wanted_stack){{thread->slot, thread->tid}, lock->read_ns});
        lock->reviewed = walk;
    }
    locks->waiters.count = kept;
    table_sweep(&locks->by_address, drop_if_unmet, &walk);
    fetch_young_waits(locks, thread_table, flush);
    forget_contention(locks);
}

static void read_owner(struct lock *lock, const struct tracked_process *process,
                       const struct lock_reading *reading)
{
    lock->read_ns = reading->read_ns;
    lock->owner_serial = 0;
    VECTOR_FOR_EACH (thread, &process->threads) {
        if (reading->owner && (*thread)->own_tid == reading->owner && !(*thread)->exited) {
            lock->owner_slot = (*thread)->slot;
            lock->owner_serial = (*thread)->serial;
            return;
        }
    }
}

void locks_note(struct locks *locks, struct tracked_thread *thread,
                const struct resolved_wait *resolved)
{
    const struct lock_reading *reading = &resolved->lock;
    const struct wait_span *span = &resolved->wait.span;

    // A short wait is sampled by chance, and so stands for a whole quantum.
    if (reading->address && resolved->type == RESOLVED_ENDED)
        add_contention(locks, thread,
                       MAX(span->woken_ns - span->start_ns, resolved->wait.quantum_ns));
    if (!reading->address || !is_asleep_since(thread, span->start_ns) ||
        thread->state.since_ns != span->start_ns)
        return;

    struct lock *lock = lock_for(locks, thread, reading->address);
    text_assign(&lock->name, resolved->causes[KIND_BLOCKED].object);
    // The first owner seen after the cut is the likeliest to have held it then.
    if (reading->read_ns > lock->read_ns &&
        (lock->read_ns < locks->review_ns || !lock->owner_serial))
        read_owner(lock, thread->process, reading);

    struct lock_wait *wait = &thread->lock_wait;
    // A collector can move a lock while a thread waits for it.
    if (wait->lock) {
        wait->lock = reading->read_ns ? lock : wait->lock;
        return;
    }
    *wait = (struct lock_wait){.lock = lock,
                               .start_ns = thread->state.since_ns,
                               .timed = reading->timed,
                               .is_polled = reading->is_polled,
                               .was_in_cycle = wait->resumes == reading->address &&
                                               wait->start_ns == locks->review_ns};
    VECTOR_PUSH(&locks->waiters, thread);
}

// A wait that will time out is no part of a deadlock.
static struct tracked_thread *next_in_chain(const struct tracked_thread *thread)
{
    return thread->lock_wait.timed ? NULL : thread->lock_wait.holder;
}

// Starts at its oldest thread, so that a cycle always reads the same.
static struct deadlock describe_cycle(struct tracked_thread *member, struct arena *arena)
{
    struct tracked_thread *first = member;
    size_t length = 1;

    for (struct tracked_thread *thread = next_in_chain(member); thread != member;
         thread = next_in_chain(thread), length++)
        first = thread->serial < first->serial ? thread : first;

    pid_t *tids = ARENA_NEW(arena, pid_t, length);
    const struct text **names = ARENA_NEW(arena, const struct text *, length);
    for (size_t i = 0; i < length; i++, first = next_in_chain(first)) {
        tids[i] = first->tid;
        names[i] = first->lock_wait.lock->name;
    }
    return (struct deadlock){member->process->facts.pid, length, tids, names};
}

// Owners are read one after another, so a cycle that is seen once may never have existed as a
// whole. It is certain once the same waits have formed it at an earlier refresh too.
static bool confirm_cycle(struct tracked_thread *member)
{
    struct tracked_thread *thread = member;
    bool confirmed = true;

    do {
        confirmed &= thread->lock_wait.was_in_cycle;
        thread->lock_wait.was_in_cycle = true;
        thread = next_in_chain(thread);
    } while (thread != member);
    return confirmed;
}

void locks_find_holders(struct locks *locks, const struct thread_table *thread_table,
                        uint64_t cut_ns)
{
    lock_verdicts_begin(&locks->verdicts, thread_table);

    VECTOR_FOR_EACH (waiter, &locks->waiters) {
        struct lock_wait *wait = &(*waiter)->lock_wait;

        wait->holder = holder_of(wait->lock, thread_table, cut_ns);
        // It may have been handed the lock since the cut. Only if it sleeps on is it stuck.
        if (wait->holder == *waiter && wait->lock->read_ns >= cut_ns)
            wait->holder = NULL;
        add_contention(locks, *waiter, 0);
        if (wait->holder || !wait->lock->owner_serial)
            lock_verdicts_note(&locks->verdicts, thread_table, *waiter, wait->holder,
                               wait->lock->read_ns);
    }
    lock_verdicts_end(&locks->verdicts, thread_table, &locks->contention, cut_ns);
}

void locks_find_deadlocks(struct locks *locks, struct interval *interval)
{
    VECTOR(struct deadlock) deadlocks = {0};
    uint64_t first_walk = locks->walks + 1;

    VECTOR_FOR_EACH (waiter, &locks->waiters) {
        struct tracked_thread *thread = *waiter;
        uint64_t walk = ++locks->walks;

        for (; thread && thread->lock_wait.walk < first_walk; thread = next_in_chain(thread))
            thread->lock_wait.walk = walk;
        if (thread && thread->lock_wait.walk == walk && confirm_cycle(thread))
            VECTOR_PUSH(&deadlocks, describe_cycle(thread, &interval->arena));
    }
    interval->deadlocks =
        arena_copy(&interval->arena, deadlocks.items, deadlocks.count, sizeof(struct deadlock));
    interval->deadlock_count = deadlocks.count;
    VECTOR_FREE(&deadlocks);
}
