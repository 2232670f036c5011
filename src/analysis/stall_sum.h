// SPDX-License-Identifier: GPL-2.0-or-later
// Which waits are stalls, how long some threads stalled, and where a lock's holder is.
#pragma once

#include "model/interval.h"

// All zeros is none.
struct stall_sum {
    uint64_t stalled_ns;
    uint64_t unknown_ns; // blocked without a stack, so perhaps stalled too
    uint64_t unsure_ns;  // blocked with no sign of a stall, nor of idleness
    uint64_t queued_ns;  // of the threads for which thread_feels_queueing()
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

// Shown to wait for work. `cause->idle` only says that it does not count as stalled.
static inline bool cause_is_idle(const struct cause *cause)
{
    return cause_verdict(cause) == VERDICT_IDLE;
}

// A stall, or a wait for a CPU.
static inline bool cause_is_delay(const struct cause *cause)
{
    return cause->kind != KIND_RUN && !cause->idle && !cause_is_unknown(cause);
}

static inline bool cause_is_stall(const struct cause *cause)
{
    return cause->kind == KIND_BLOCKED && cause_is_delay(cause);
}

static inline uint64_t wait_stalled_ns(const struct wait *wait)
{
    return cause_is_stall(&wait->cause) ? wait->ns : wait->likely_stalled_ns;
}

static inline void stall_sum_add_wait(struct stall_sum *stalls, const struct wait *wait)
{
    uint64_t stalled_ns = wait_stalled_ns(wait);

    stalls->stalled_ns += stalled_ns;
    stalls->sampled |= stalled_ns && wait->cause.estimated;
    stalls->unsure_ns += wait->cause.unsure ? wait->ns : 0;
    if (cause_is_unknown(&wait->cause) && !wait->cause.idle)
        stalls->unknown_ns += wait->ns;
}

static inline bool stall_sum_is_estimate(const struct stall_sum *stalls)
{
    return stalls->sampled || stalls->unknown_ns;
}

void stall_sum_add(struct stall_sum *sum, const struct stall_sum *part);

// Whether it is one of perftop's threads, which displace others for a moment at each refresh.
bool peer_is_perftop(const struct peer *peer);
// Less than this share of a span, taken by perftop, is the noise of measuring.
#define OWN_NOISE_DIVISOR 10
// Whether its waits for a CPU, without that noise, matter to this thread.
bool thread_feels_queueing(const struct interval *interval, const struct thread *thread);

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
