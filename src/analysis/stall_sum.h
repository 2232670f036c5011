// SPDX-License-Identifier: GPL-2.0-or-later
// How much of some threads' time was trouble: stalled, queued or deadlocked.
#pragma once

#include "model/interval.h"

// All zeros is none.
struct trouble {
    uint64_t stalled_ns;
    uint64_t unknown_ns; // blocked without a stack, so perhaps stalled too
    bool sampled;        // part of stalled_ns was scaled up from samples
    bool deadlocked;
};

// Less than a hundredth is noise, which neither orders rows nor explains them.
static inline bool time_matters(uint64_t ns, uint64_t whole_ns)
{
    return ns && ns >= whole_ns / 100;
}

static inline bool cause_is_unknown(const struct cause *cause)
{
    return cause->kind == KIND_BLOCKED && cause->reason == REASON_UNKNOWN;
}

static inline bool cause_is_trouble(const struct cause *cause)
{
    return cause->kind != KIND_RUN && !cause->idle && !cause_is_unknown(cause);
}

static inline bool cause_is_stall(const struct cause *cause)
{
    return cause->kind == KIND_BLOCKED && cause_is_trouble(cause);
}

static inline void trouble_add_wait(struct trouble *trouble, const struct wait *wait)
{
    if (wait->cause.idle || wait->cause.kind != KIND_BLOCKED || !wait->ns)
        return;
    if (cause_is_unknown(&wait->cause)) {
        trouble->unknown_ns += wait->ns;
    } else {
        trouble->stalled_ns += wait->ns;
        trouble->sampled |= wait->cause.estimated;
    }
}

static inline bool trouble_is_estimate(const struct trouble *trouble)
{
    return trouble->sampled || trouble->unknown_ns;
}

void trouble_add(struct trouble *sum, const struct trouble *part);

// NULL if it has none.
static inline const struct wait *thread_open_wait(const struct thread *thread)
{
    return thread->open_wait && !thread->exited ? &thread->waits[thread->open_wait - 1] : NULL;
}

// The cycle that the thread is part of, or NULL.
const struct deadlock *thread_deadlock(const struct interval *interval,
                                       const struct thread *thread);
// The same for threads that idle at one stack; 0 for a thread that does more than idle.
uint64_t thread_idle_key(const struct thread *thread);
// The thread with that id, a living one before one that has exited; NULL if it is not watched.
const struct thread *process_find_thread(const struct process *process, pid_t tid);

// Where the holder of `lock` is: its open wait, or while that has no stack, its longest wait for
// anything but that lock. NULL if neither is known.
const struct wait *holder_wait(const struct thread *holder, const struct text *lock);
