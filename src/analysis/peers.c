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

// All zeros is empty.
struct peer_adder {
    struct table sums;
    struct arena arena;
};

static void add_thread(struct peer_adder *adder, const struct thread *thread,
                       const struct peer_query *query)
{
    FOR_EACH (peer, thread->peers, thread->peer_count)
        if (peer->ns && peer->role == query->role &&
            (!query->waited || stack_equal(peer->waited, query->waited)) &&
            (!query->object || !peer->object || text_equal(peer->object, query->object)))
            add_peer(&adder->sums, &adder->arena, peer, query->by_name);
}

static struct peer_sums finish(struct peer_adder *adder)
{
    struct peer_sums result = {0};
    const struct peer_sum *sum;

    TABLE_FOR_EACH (sum, &adder->sums)
        VECTOR_PUSH(&result, *sum);
    table_deinit(&adder->sums);
    arena_deinit(&adder->arena);
    VECTOR_SORT(&result, compare_longest_first);
    return result;
}

struct peer_sums peers_sum(const struct interval *interval, struct scope scope,
                           struct peer_query query)
{
    struct scope_walk walk = {.interval = interval, .scope = scope};
    struct peer_adder adder = {0};

    while (scope_next(&walk))
        if (walk.thread->peer_count && scope_has_cgroup(&walk, walk.thread->cgroup_id))
            add_thread(&adder, walk.thread, &query);
    return finish(&adder);
}

// False if such a wait has no peers.
static bool query_for(const struct cause *cause, struct peer_query *query)
{
    if (cause->kind == KIND_BLOCKED) {
        *query = (struct peer_query){PEER_WAKER, cause->stack, .object = cause_channel(cause)};
        return cause->stack;
    }
    *query = (struct peer_query){.role = PEER_PREEMPTOR};
    return cause->kind == KIND_QUEUED && cause->reason != REASON_THROTTLED;
}

struct peer_sums peers_behind(const struct interval *interval, struct scope scope,
                              const struct cause *cause)
{
    struct peer_query query;

    return query_for(cause, &query) ? peers_sum(interval, scope, query) : (struct peer_sums){0};
}

struct peer_sums peers_of_thread(const struct thread *thread, const struct cause *cause)
{
    struct peer_adder adder = {0};
    struct peer_query query;

    if (query_for(cause, &query))
        add_thread(&adder, thread, &query);
    return finish(&adder);
}
