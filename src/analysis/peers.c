// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/peers.h"

static int compare_longest_first(const void *first, const void *second)
{
    const struct peer_sum *a = first;
    const struct peer_sum *b = second;

    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->peer->serial, b->peer->serial);
}

static void add_peer(struct table *sums, struct arena *arena, const struct peer *peer, bool by_name)
{
    uint64_t key = by_name || peer_is_interrupt(peer) ? text_hash(peer->comm) : peer->serial;
    struct peer_sum *sum = table_get(sums, key);

    if (!sum) {
        sum = ARENA_NEW(arena, struct peer_sum, 1);
        sum->peer = peer;
        table_add(sums, key, sum);
    }
    // A part with a stack has more to show than a longer one without.
    if (!peer->stack == !sum->peer->stack ? peer->ns > sum->peer->ns : peer->stack != NULL)
        sum->peer = peer;
    sum->ns += peer->ns;
    sum->estimated |= peer->estimated;
}

struct peer_sums peers_sum(const struct interval *interval, struct scope scope,
                           struct peer_query query)
{
    struct scope_walk walk = {.interval = interval, .scope = scope};
    struct peer_sums result = {0};
    struct arena arena = {0};
    struct table sums = {0};
    const struct peer_sum *sum;

    while (scope_next(&walk))
        FOR_EACH (peer, walk.thread->peers, walk.thread->peer_count)
            if (peer->ns && peer->role == query.role &&
                (!query.waited || stack_equal(peer->waited, query.waited)) &&
                scope_has_cgroup(&walk, walk.thread->cgroup_id))
                add_peer(&sums, &arena, peer, query.by_name);
    TABLE_FOR_EACH (sum, &sums)
        VECTOR_PUSH(&result, *sum);
    table_deinit(&sums);
    arena_deinit(&arena);
    VECTOR_SORT(&result, compare_longest_first);
    return result;
}

struct peer_sums peers_behind(const struct interval *interval, struct scope scope,
                              const struct cause *cause)
{
    if (cause->kind == KIND_BLOCKED && cause->stack)
        return peers_sum(interval, scope,
                         (struct peer_query){.role = PEER_WAKER, .waited = cause->stack});
    if (cause->kind == KIND_QUEUED && cause->reason != REASON_THROTTLED)
        return peers_sum(interval, scope, (struct peer_query){.role = PEER_PREEMPTOR});
    return (struct peer_sums){0};
}
