// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/changed_verdicts.h"

struct changed_verdict {
    uint32_t slot;
    uint64_t serial;
    uint64_t start_ns;
    enum verdict verdict; // as it was
    enum detail detail;
};

void changed_verdicts_change(struct changed_verdicts *changed, struct tracked_thread *thread,
                             enum verdict verdict, enum detail detail)
{
    const struct cause *cause = attribution_open_cause(&thread->attribution, &thread->state);

    if (!cause || (cause_verdict(cause) == verdict && cause->detail == detail))
        return;
    VECTOR_PUSH(changed,
                (struct changed_verdict){thread->slot, thread->serial, thread->state.since_ns,
                                         cause_verdict(cause), cause->detail});
    attribution_rejudge_open(&thread->attribution, &thread->state, verdict, detail);
}

void changed_verdicts_restore(struct changed_verdicts *changed, const struct thread_table *table)
{
    while (changed->count) {
        const struct changed_verdict *was = &changed->items[--changed->count];
        struct tracked_thread *thread = table->by_slot.items[was->slot];

        if (thread && thread->serial == was->serial && thread->state.since_ns == was->start_ns)
            attribution_rejudge_open(&thread->attribution, &thread->state, was->verdict,
                                     was->detail);
    }
}
