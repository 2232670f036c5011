// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/census_keeper.h"

#include "base/clock.h"

// Censuses take this part of a CPU, after a burst. Those that are only welcome count for more, and
// leave half of the burst.
#define CPU_DIVISOR 400
#define BURST_NS (200 * NS_PER_MS)
#define WELCOME_WEIGHT 8
#define MAX_SOUGHT 8192

void census_keeper_deinit(struct census_keeper *keeper)
{
    census_unref(keeper->latest);
    table_deinit(&keeper->sought);
}

static bool has_waking_thread(const struct resolved_wait *resolved)
{
    FOR_EACH (other, resolved->peers, resolved->peer_count)
        if (other->peer.role == PEER_WAKER && !other->is_interrupt)
            return true;
    return false;
}

// The other end of a remote connection is never found, so each is sought once.
static bool is_new(struct census_keeper *keeper, uint64_t id)
{
    const struct endpoint_owner *owner;

    if (census_find(keeper->latest, id, &owner) || table_get(&keeper->sought, id))
        return false;
    if (keeper->sought.count >= MAX_SOUGHT)
        table_deinit(&keeper->sought);
    table_add_key(&keeper->sought, id);
    return true;
}

void census_keeper_note(struct census_keeper *keeper, const struct resolved_wait *resolved)
{
    const struct leads *leads = resolved->leads;
    const struct cause *cause = &resolved->causes[KIND_BLOCKED];
    bool is_open = resolved->type == RESOLVED_OPEN;
    enum census_need need = is_open && !cause->idle ? CENSUS_NEEDED : CENSUS_WELCOME;

    if (!leads || has_waking_thread(resolved))
        return;
    // A lock changes hands, so only a census from after a wait's start has its holder.
    FOR_EACH (lead, leads->items, leads->count)
        if (is_new(keeper, lead->endpoint.id) || (is_open && cause->reason == REASON_FILE_LOCK))
            keeper->need = MAX(keeper->need, need);
}

bool census_keeper_renew(struct census_keeper *keeper, struct capture_source *source,
                         enum census_need need)
{
    keeper->need = MAX(keeper->need, need);
    if (!keeper->need)
        return false;

    uint64_t repaid_ns =
        keeper->latest ? (clock_now_ns() - keeper->latest->began_ns) / CPU_DIVISOR : 0;
    uint64_t debt_ns = keeper->debt_ns - MIN(keeper->debt_ns, repaid_ns);
    bool is_needed = keeper->need == CENSUS_NEEDED;

    if (debt_ns > (is_needed ? BURST_NS : BURST_NS / 4))
        return false;
    if (source->ops->hooks)
        source->ops->hooks->prepare_census(source);

    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    census_unref(keeper->latest);
    keeper->latest = census_take(source);
    cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    keeper->debt_ns =
        is_needed ? debt_ns + cpu_ns
                  : MAX(debt_ns + cpu_ns, MIN(debt_ns + cpu_ns * WELCOME_WEIGHT, BURST_NS / 2));
    keeper->need = CENSUS_NOT_NEEDED;
    return true;
}
