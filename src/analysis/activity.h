// SPDX-License-Identifier: GPL-2.0-or-later
// Adds threads up to a struct activity.
#pragma once

#include "analysis/stall_sum.h"
#include "base/mem.h"
#include "model/source.h"

// All zeros is an empty sum.
struct activity_sum {
    uint64_t runnable_ns;
    uint64_t stalled_ns;
};

static inline void activity_add(struct activity_sum *sum, const struct thread *thread)
{
    sum->runnable_ns += thread->usage->run_ns + thread->usage->queued_ns;
    FOR_EACH (wait, thread->waits, thread->wait_count)
        sum->stalled_ns += wait_stalled_ns(wait);
}

static inline struct activity activity_over(struct activity_sum sum, const struct interval *span)
{
    float elapsed_ns = (float)MAX(span->elapsed_ns, 1);

    return (struct activity){(float)sum.runnable_ns / elapsed_ns,
                             (float)sum.stalled_ns / elapsed_ns, span->end_realtime_ns};
}
