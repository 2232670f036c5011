// SPDX-License-Identifier: GPL-2.0-or-later
// Recognises a thread that only slept on in the wait that it was in. Most threads do, so totals
// and snapshots spend next to nothing on them.
#pragma once

#include <string.h>

#include "model/interval.h"

// Set elapsed_ns and zero the rest, once for each interval.
struct sleep_test {
    uint64_t elapsed_ns;
    const struct usage *known; // found to be all sleep; sleepers share it
};

// The cause that the thread can sleep on in during the next interval, or NULL.
static inline const struct cause *sleeper_open_cause(const struct thread *thread)
{
    const struct cause *cause =
        thread->open_wait && !thread->exited ? &thread->waits[thread->open_wait - 1].cause : NULL;

    return cause && cause->kind == KIND_BLOCKED ? cause : NULL;
}

// Compares what a thread is, and none of its amounts.
static inline bool sleeper_is_unchanged(const struct thread *before, const struct thread *thread)
{
    return thread->tid == before->tid && thread->state == before->state &&
           thread->exited == before->exited && thread->cgroup_id == before->cgroup_id &&
           thread->open_since_ns == before->open_since_ns &&
           (thread->comm == before->comm || text_equal(thread->comm, before->comm));
}

// Whether `thread` is `before` after a whole interval in `cause`, which may be NULL.
static inline bool sleeper_slept_on(struct sleep_test *test, const struct thread *before,
                                    const struct cause *cause, const struct thread *thread)
{
    if (!cause || thread->wait_count != 1 || thread->open_wait != 1 || thread->peer_count ||
        thread->stay_count || thread->latency || thread->waits->ns != test->elapsed_ns ||
        thread->waits->earlier_ns || !sleeper_is_unchanged(before, thread) ||
        !cause_equal(cause, &thread->waits->cause))
        return false;
    if (thread->usage != test->known) {
        const struct usage asleep = {.blocked_ns = test->elapsed_ns};

        if (memcmp(thread->usage, &asleep, sizeof(asleep)) != 0)
            return false;
        test->known = thread->usage;
    }
    return true;
}
