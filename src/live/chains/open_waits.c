// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/chains/open_waits.h"

#include <stdlib.h>

#include "base/clock.h"

// The ended waits of a thread that is not watched have no stacks. The last that was seen open
// stands in for them this long.
#define STAND_IN_LIFE_NS (3 * NS_PER_S)

static void release(void *value)
{
    struct open_wait *wait = value;

    cause_unref(&wait->cause);
    leads_unref(wait->leads);
    free(wait);
}

void open_waits_deinit(struct open_waits *waits)
{
    table_deinit_with(&waits->by_serial, release);
}

void open_waits_note(struct open_waits *waits, struct tracked_thread *thread,
                     const struct resolved_wait *resolved)
{
    const struct cause *cause = &resolved->causes[KIND_BLOCKED];
    uint64_t start_ns = resolved->wait.span.start_ns;

    if (resolved->type != RESOLVED_OPEN || !(resolved->wait.booking & BOOKED_AFTER_SLEEP))
        return;
    if (start_ns == thread->enrolled_ns && !thread->last_ran_ns)
        thread->last_ran_ns = MIN(resolved->last_ran_ns, start_ns);

    struct open_wait *wait = table_get(&waits->by_serial, thread->serial);
    if (wait) {
        table_remove(&waits->by_serial, thread->serial, wait);
        release(wait);
    }
    if (cause->idle && !resolved->leads && thread->watched)
        return;
    wait = NEW(struct open_wait);
    *wait = (struct open_wait){thread->slot, thread->serial, start_ns, *cause,
                               leads_ref(resolved->leads)};
    cause_ref(cause);
    table_add(&waits->by_serial, thread->serial, wait);
}

struct tracked_thread *open_wait_thread(const struct open_wait *wait,
                                        const struct thread_table *table)
{
    struct tracked_thread *thread = table->by_slot.items[wait->slot];

    return thread && thread->serial == wait->serial ? thread : NULL;
}

struct wait_sweep {
    const struct thread_table *table;
    uint64_t cut_ns;
};

static bool drop_if_over(void *value, void *context)
{
    const struct wait_sweep *sweep = context;
    const struct open_wait *wait = value;
    const struct tracked_thread *thread = open_wait_thread(wait, sweep->table);

    if (thread && (thread->state.since_ns <= wait->start_ns ||
                   (!thread->watched && wait->start_ns + STAND_IN_LIFE_NS > sweep->cut_ns)))
        return false;
    release(value);
    return true;
}

void open_waits_sweep(struct open_waits *waits, const struct thread_table *table, uint64_t cut_ns)
{
    table_sweep(&waits->by_serial, drop_if_over, &(struct wait_sweep){table, cut_ns});
}
