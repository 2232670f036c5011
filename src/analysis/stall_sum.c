// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/stall_sum.h"

#include <string.h>

#include "base/mem.h"

void stall_sum_add(struct stall_sum *sum, const struct stall_sum *part)
{
    sum->stalled_ns += part->stalled_ns;
    sum->unknown_ns += part->unknown_ns;
    sum->unsure_ns += part->unsure_ns;
    sum->queued_ns += part->queued_ns;
    sum->sampled |= part->sampled;
    sum->deadlocked |= part->deadlocked;
}

bool peer_is_perftop(const struct peer *peer)
{
    const char *comm = text_chars(peer->comm);

    return !strcmp(comm, "perftop") || !strncmp(comm, "perftop-", strlen("perftop-"));
}

bool thread_feels_queueing(const struct interval *interval, const struct thread *thread)
{
    uint64_t span_ns = MIN(usage_life_ns(thread->usage), interval->elapsed_ns);
    uint64_t queued_ns = thread->usage->queued_ns;
    uint64_t own_ns = 0;

    if (!time_matters(queued_ns, span_ns))
        return false;
    FOR_EACH (peer, thread->peers, thread->peer_count)
        if (peer->role == PEER_PREEMPTOR && peer_is_perftop(peer))
            own_ns += peer->ns;
    return own_ns >= interval->elapsed_ns / OWN_NOISE_DIVISOR ||
           time_matters(queued_ns - MIN(own_ns, queued_ns), span_ns);
}

const struct deadlock *thread_deadlock(const struct interval *interval, const struct thread *thread)
{
    const struct wait *open = interval->deadlock_count ? thread_open_wait(thread) : NULL;

    if (!open || open->cause.idle)
        return NULL;
    FOR_EACH (deadlock, interval->deadlocks, interval->deadlock_count)
        FOR_EACH (tid, deadlock->tids, deadlock->length)
            if (*tid == thread->tid)
                return deadlock;
    return NULL;
}

// `longest` may be NULL.
static bool is_longer(const struct thread *thread, const struct wait *wait,
                      const struct wait *longest)
{
    return thread_cause_ns(thread, wait) > (longest ? thread_cause_ns(thread, longest) : 0);
}

uint64_t thread_idle_key(const struct thread *thread)
{
    const struct wait *longest = NULL;
    uint64_t active_ns = thread->usage->run_ns;

    FOR_EACH (wait, thread->waits, thread->wait_count) {
        if (cause_is_delay(&wait->cause) || wait->cause.unsure)
            active_ns += wait->ns;
        else if (wait->cause.idle && is_longer(thread, wait, longest))
            longest = wait;
    }
    if (!longest || thread->exited || time_matters(active_ns, usage_life_ns(thread->usage)))
        return 0;
    return stack_hash(longest->cause.stack);
}

const struct thread *process_find_thread(const struct process *process, pid_t tid)
{
    const struct thread *found = NULL;

    FOR_EACH (thread, process->threads, process->thread_count)
        if (thread->tid == tid && (!found || found->exited))
            found = thread;
    return found;
}

const struct wait *holder_wait(const struct thread *holder, const struct text *lock)
{
    const struct wait *open = thread_open_wait(holder);
    const struct wait *longest = NULL;

    if (open && open->cause.stack)
        return open;
    if (holder->state == 'R')
        return NULL;
    FOR_EACH (wait, holder->waits, holder->wait_count)
        if (wait->cause.kind == KIND_BLOCKED && wait->cause.stack &&
            !(wait->cause.reason == REASON_LOCK && text_equal(wait->cause.object, lock)) &&
            is_longer(holder, wait, longest))
            longest = wait;
    return longest;
}
