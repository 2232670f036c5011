// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/totals/thread_total.h"

#include <string.h>

#include "base/hash.h"
#include "base/mem.h"
#include "model/copy.h"

// Up to this many, a scan is quicker than a table.
#define MAX_UNINDEXED_PEERS 64

#define RETURN_IF_ORDERED(order)                                                                   \
    do {                                                                                           \
        int order_ = (order);                                                                      \
        if (order_)                                                                                \
            return order_;                                                                         \
    } while (0)

// Orders go by content, never by address or hash, so that they are the same everywhere.
static int compare_texts(const struct text *a, const struct text *b)
{
    if (a == b || !a || !b)
        return COMPARE(a != NULL, b != NULL);
    RETURN_IF_ORDERED(memcmp(a->chars, b->chars, MIN(a->length, b->length)));
    return COMPARE(a->length, b->length);
}

static int compare_stacks(const struct stack *a, const struct stack *b)
{
    if (a == b || !a || !b)
        return COMPARE(a == NULL, b == NULL);
    for (size_t i = 0; i < MIN(stack_depth(a), stack_depth(b)); i++)
        RETURN_IF_ORDERED(compare_texts(a->frames[i]->name, b->frames[i]->name));
    RETURN_IF_ORDERED(COMPARE(a->user_count, b->user_count));
    RETURN_IF_ORDERED(COMPARE(a->kernel_count, b->kernel_count));
    return COMPARE(a->cut, b->cut);
}

static int compare_waits(const void *left, const void *right)
{
    const struct wait *a = left, *b = right;

    RETURN_IF_ORDERED(COMPARE(b->ns, a->ns));
    RETURN_IF_ORDERED(COMPARE(a->cause.kind, b->cause.kind));
    RETURN_IF_ORDERED(COMPARE(a->cause.reason, b->cause.reason));
    RETURN_IF_ORDERED(COMPARE(a->cause.cgroup_id, b->cause.cgroup_id));
    RETURN_IF_ORDERED(COMPARE(a->cause.estimated, b->cause.estimated));
    RETURN_IF_ORDERED(COMPARE(a->cause.idle, b->cause.idle));
    RETURN_IF_ORDERED(compare_texts(a->cause.object, b->cause.object));
    return compare_stacks(a->cause.stack, b->cause.stack);
}

static int compare_peers(const void *left, const void *right)
{
    const struct peer *a = left, *b = right;

    RETURN_IF_ORDERED(COMPARE(b->ns, a->ns));
    RETURN_IF_ORDERED(COMPARE(a->role, b->role));
    RETURN_IF_ORDERED(COMPARE(a->serial, b->serial));
    RETURN_IF_ORDERED(COMPARE(a->estimated, b->estimated));
    RETURN_IF_ORDERED(COMPARE(a->tid, b->tid));
    RETURN_IF_ORDERED(compare_texts(a->comm, b->comm));
    RETURN_IF_ORDERED(compare_stacks(a->stack, b->stack));
    return compare_stacks(a->waited, b->waited);
}

static int compare_stays(const void *a, const void *b)
{
    return COMPARE(((const struct stay *)a)->cgroup_id, ((const struct stay *)b)->cgroup_id);
}

static bool has_cause(const void *wait, const void *cause)
{
    return cause_equal(&((const struct wait *)wait)->cause, cause);
}

static bool is_detailed(const struct cause *cause)
{
    return cause->stack || cause->object;
}

static struct wait *wait_for(struct tally *tally, const struct cause *cause)
{
    uint64_t hash = cause_hash(cause);
    struct wait *wait = table_find(&tally->waits, hash, has_cause, cause);

    if (!wait) {
        wait = NEW(struct wait);
        wait->cause = *cause;
        cause_ref(cause);
        table_add(&tally->waits, hash, wait);
        tally->detail_count += is_detailed(cause);
    }
    return wait;
}

// The sum for the wait at that position in its thread.
static struct wait *wait_at(struct tally *tally, size_t position, struct cause cause)
{
    struct wait **recent = &tally->recent[position % TALLY_RECENT_WAITS];

    cause.holder = 0;
    if (!*recent || !cause_equal(&(*recent)->cause, &cause))
        *recent = wait_for(tally, &cause);
    return *recent;
}

static void free_wait(struct wait *wait)
{
    cause_unref(&wait->cause);
    free(wait);
}

static void release_peer(const struct peer *peer)
{
    text_unref(peer->comm);
    stack_unref(peer->stack);
    stack_unref(peer->waited);
}

static bool is_peer(const void *value, const void *wanted)
{
    return peer_equal(value, wanted);
}

// Its earlier time counts as far as the thread has had time of that kind in this total.
static uint64_t time_of_peer(const struct tally *tally, const struct peer *peer)
{
    const struct stay *stay;
    uint64_t waited_ns = 0;

    if (!peer->earlier_ns)
        return peer->ns;
    TABLE_FOR_EACH (stay, &tally->stays)
        waited_ns += peer->role == PEER_WAKER ? stay->usage.blocked_ns : stay->usage.queued_ns;
    return peer->ns + MIN(peer->earlier_ns, waited_ns);
}

// NULL if it is new.
static struct peer *find_peer(struct tally *tally, const struct peer *wanted)
{
    struct table *index = &tally->peer_index;

    if (tally->peers.count <= MAX_UNINDEXED_PEERS) {
        VECTOR_FOR_EACH (peer, &tally->peers)
            if (peer->serial == wanted->serial && peer_equal(peer, wanted))
                return peer;
        return NULL;
    }
    while (index->count < tally->peers.count) {
        struct peer *peer = &tally->peers.items[index->count];

        table_add(index, peer_hash(peer), peer);
    }
    return table_find(index, peer_hash(wanted), is_peer, wanted);
}

static struct peer *peer_for(struct tally *tally, const struct peer *peer)
{
    struct peer *sum = find_peer(tally, peer);
    bool is_others = peer->serial == TALLY_OTHER_PEERS_SERIAL;

    if (sum)
        return sum;

    struct peer added = *peer;

    added.comm = is_others ? text_from("[others]") : text_ref(peer->comm);
    added.ns = added.earlier_ns = 0;
    stack_ref(added.stack);
    stack_ref(added.waited);
    if (tally->peers.count == tally->peers.capacity) // they are about to move
        table_deinit(&tally->peer_index);
    VECTOR_PUSH(&tally->peers, added);
    tally->detail_count += !is_others;
    return &tally->peers.items[tally->peers.count - 1];
}

static void add_peer(struct tally *tally, const struct peer *peer)
{
    uint64_t ns = time_of_peer(tally, peer);

    if (!ns)
        return;

    struct peer *sum = peer_for(tally, peer);

    sum->ns += ns;
    sum->pid = peer->pid;
    sum->tid = peer->tid;
    if (peer->comm && peer->comm != sum->comm)
        text_assign(&sum->comm, peer->comm);
}

static struct usage *usage_in(struct tally *tally, uint64_t cgroup_id)
{
    if (tally->recent_stay && tally->recent_stay->cgroup_id == cgroup_id)
        return &tally->recent_stay->usage;

    struct stay *stay = table_get(&tally->stays, cgroup_id);

    if (!stay) {
        stay = NEW(struct stay);
        stay->cgroup_id = cgroup_id;
        table_add(&tally->stays, cgroup_id, stay);
    }
    tally->recent_stay = stay;
    return &stay->usage;
}

static void settle_sleep(struct tally *tally)
{
    if (tally->slept_ns && tally->open) {
        tally->open->ns += tally->slept_ns;
        usage_in(tally, tally->latest.cgroup_id)->blocked_ns += tally->slept_ns;
    }
    tally->slept_ns = 0;
}

static bool can_give(const struct wait *wait, const struct cause *to)
{
    return wait && wait->ns && !wait->cause.stack && wait->cause.kind == to->kind;
}

// Where the earlier time of `cause` most likely went: to the wait that was left open, else to one
// in its cgroup.
static struct wait *find_giver(const struct tally *tally, const struct cause *cause)
{
    struct wait *best = NULL;
    struct wait *wait;

    if (can_give(tally->open, cause))
        return tally->open;
    TABLE_FOR_EACH (wait, &tally->waits) {
        if (!can_give(wait, cause))
            continue;

        int nearer = best ? (wait->cause.cgroup_id == cause->cgroup_id) -
                                (best->cause.cgroup_id == cause->cgroup_id)
                          : 1;
        if (nearer > 0 || (!nearer && compare_waits(wait, best) < 0))
            best = wait;
    }
    return best;
}

static void move_earlier(struct tally *tally, const struct wait *wait)
{
    struct cause cause = wait->cause;

    cause.holder = 0;
    for (uint64_t left_ns = wait->earlier_ns; left_ns;) {
        struct wait *giver = find_giver(tally, &wait->cause);

        if (!giver)
            return;

        uint64_t ns = MIN(left_ns, giver->ns);
        // The time keeps the cgroup that it was spent in.
        cause.cgroup_id = giver->cause.cgroup_id;

        struct wait *taker = wait_for(tally, &cause);
        giver->ns -= ns;
        taker->ns += ns;
        left_ns -= ns;
    }
}

// A float's exponent and first six bits: the order of the buckets is that of the lengths.
static unsigned bucket_of(uint64_t ns)
{
    unsigned shift = ns < 128 ? 0 : 57 - __builtin_clzll(ns);

    return 64 * shift + (unsigned)(ns >> shift);
}

uint64_t census_median_ns(const struct census *census)
{
    unsigned bucket = 0;

    for (size_t seen = census->buckets[0]; 2 * seen < census->count;)
        seen += census->buckets[++bucket];

    unsigned shift = bucket < 128 ? 0 : bucket / 64 - 1;
    return ((uint64_t)(bucket - 64 * shift + 1) << shift) - 1;
}

static bool can_fold_wait(const struct tally *tally, const struct wait *wait)
{
    return wait != tally->open && is_detailed(&wait->cause);
}

static bool can_fold_peer(const struct peer *peer)
{
    return peer->serial != TALLY_OTHER_PEERS_SERIAL;
}

static void count_length(struct census *census, uint64_t ns)
{
    census->buckets[bucket_of(ns)]++;
    census->count++;
}

void tally_count_details(const struct tally *tally, struct census *census)
{
    const struct wait *wait;

    TABLE_FOR_EACH (wait, &tally->waits)
        if (can_fold_wait(tally, wait))
            count_length(census, wait->ns);
    VECTOR_FOR_EACH (peer, &tally->peers)
        if (can_fold_peer(peer))
            count_length(census, peer->ns);
}

// A table cannot grow while it is swept, so what leaves it waits here to be added again.
struct sweep {
    const struct tally *tally;
    uint64_t longest_ns;
    const struct table *heirs;
    VECTOR(void *) taken;
};

static bool take_if(bool wanted, void *value, struct sweep *sweep)
{
    if (wanted)
        VECTOR_PUSH(&sweep->taken, value);
    return wanted;
}

static bool take_short_wait(void *value, void *context)
{
    const struct wait *wait = value;
    struct sweep *sweep = context;

    return take_if(wait->ns <= sweep->longest_ns && can_fold_wait(sweep->tally, wait), value,
                   sweep);
}

// `wait` has left the table.
static void merge_wait(struct tally *tally, struct wait *wait, const struct cause *into)
{
    struct wait *sum = wait_for(tally, into);

    sum->ns += wait->ns;
    if (tally->open == wait)
        tally->open = sum;
    tally->detail_count -= is_detailed(&wait->cause);
    memset(tally->recent, 0, sizeof(tally->recent));
    free_wait(wait);
}

static void fold_peers(struct tally *tally, uint64_t longest_ns)
{
    uint64_t folded_ns[PEER_PREEMPTOR + 1][2] = {0}; // by role, and by whether it is estimated
    size_t kept = 0;

    VECTOR_FOR_EACH (peer, &tally->peers) {
        if (peer->ns <= longest_ns && can_fold_peer(peer)) {
            folded_ns[peer->role][peer->estimated] += peer->ns;
            release_peer(peer);
        } else {
            tally->peers.items[kept++] = *peer;
        }
    }
    if (kept == tally->peers.count)
        return;
    tally->detail_count -= tally->peers.count - kept;
    tally->overflowed = true;
    // Room for two roles' others, exact and estimated. The rest goes back, to bound a total.
    tally->peers.count = kept;
    tally->peers.capacity = kept + 4;
    tally->peers.items = mem_resize(tally->peers.items, tally->peers.capacity, sizeof(struct peer));
    table_deinit(&tally->peer_index);
    for (size_t role = 0; role < ARRAY_LEN(folded_ns); role++)
        for (int estimated = 0; estimated < 2; estimated++)
            add_peer(tally, &(struct peer){.serial = TALLY_OTHER_PEERS_SERIAL,
                                           .ns = folded_ns[role][estimated],
                                           .role = role,
                                           .estimated = estimated});
}

void tally_fold_details(struct tally *tally, uint64_t longest_ns)
{
    struct sweep sweep = {.tally = tally, .longest_ns = longest_ns};

    table_sweep(&tally->waits, take_short_wait, &sweep);
    VECTOR_FOR_EACH (taken, &sweep.taken) {
        struct cause plainer = ((struct wait *)*taken)->cause;

        if (!plainer.object)
            plainer.stack = NULL;
        plainer.object = NULL;
        merge_wait(tally, *taken, &plainer);
        tally->overflowed = true;
    }
    VECTOR_FREE(&sweep.taken);
    fold_peers(tally, longest_ns);
}

static void fold_shorter_half(struct tally *tally)
{
    struct census census = {0};

    tally_count_details(tally, &census);
    tally_fold_details(tally, census_median_ns(&census));
}

static bool take_moved_wait(void *value, void *context)
{
    struct sweep *sweep = context;

    return take_if(table_get(sweep->heirs, ((struct wait *)value)->cause.cgroup_id), value, sweep);
}

static bool take_moved_stay(void *value, void *context)
{
    struct sweep *sweep = context;

    return take_if(table_get(sweep->heirs, ((struct stay *)value)->cgroup_id), value, sweep);
}

void tally_move_cgroups(struct tally *tally, const struct table *heirs)
{
    struct sweep sweep = {.heirs = heirs};

    settle_sleep(tally);
    tally->latest.cgroup_id = cgroup_table_heir(heirs, tally->latest.cgroup_id);
    table_sweep(&tally->waits, take_moved_wait, &sweep);
    VECTOR_FOR_EACH (taken, &sweep.taken) {
        struct cause moved = ((struct wait *)*taken)->cause;

        moved.cgroup_id = cgroup_table_heir(heirs, moved.cgroup_id);
        merge_wait(tally, *taken, &moved);
    }
    sweep.taken.count = 0;
    tally->recent_stay = NULL;
    table_sweep(&tally->stays, take_moved_stay, &sweep);
    VECTOR_FOR_EACH (taken, &sweep.taken) {
        struct stay *stay = *taken;

        usage_add(usage_in(tally, cgroup_table_heir(heirs, stay->cgroup_id)), &stay->usage);
        free(stay);
    }
    VECTOR_FREE(&sweep.taken);
}

void tally_add(struct tally *tally, const struct thread *thread)
{
    settle_sleep(tally);
    FOR_EACH (wait, thread->waits, thread->wait_count)
        if (wait->earlier_ns && wait->cause.stack)
            move_earlier(tally, wait);
    tally->open = NULL;
    for (uint32_t i = 0; i < thread->wait_count; i++) {
        struct wait *sum = wait_at(tally, i, thread->waits[i].cause);

        sum->ns += thread->waits[i].ns;
        if (i + 1 == thread->open_wait) {
            tally->open = sum;
            tally->holder = thread->waits[i].cause.holder;
        }
    }
    FOR_EACH (peer, thread->peers, thread->peer_count)
        add_peer(tally, peer);
    FOR_EACH (stay, thread->stays, thread->stay_count)
        usage_add(usage_in(tally, stay->cgroup_id), &stay->usage);
    if (!thread->stay_count)
        usage_add(usage_in(tally, thread->cgroup_id), thread->usage);
    if (thread->latency && !tally->latency)
        tally->latency = NEW(struct latency);
    latency_add(tally->latency, thread->latency);
    while (tally->detail_count > TALLY_MAX_DETAILS)
        fold_shorter_half(tally);

    if (tally->latest.comm != thread->comm)
        text_assign(&tally->latest.comm, thread->comm);
    tally->latest.serial = thread->serial;
    tally->latest.cgroup_id = thread->cgroup_id;
    tally->latest.open_since_ns = thread->open_since_ns;
    tally->latest.tid = thread->tid;
    tally->latest.state = thread->state;
    tally->latest.exited = thread->exited;
}

static void *copy_sorted(const struct table *table, struct arena *arena, size_t size,
                         int (*compare)(const void *, const void *))
{
    char *items = arena_alloc(arena, table->count, size);
    size_t count = 0;
    const void *value;

    TABLE_FOR_EACH (value, table)
        memcpy(items + size * count++, value, size);
    mem_sort(items, count, size, compare);
    return items;
}

static void read_waits(const struct tally *tally, struct arena *arena, struct thread *out)
{
    struct wait *waits = copy_sorted(&tally->waits, arena, sizeof(*waits), compare_waits);

    for (size_t i = 0; i < tally->waits.count; i++) {
        bool open = tally->open && cause_equal(&waits[i].cause, &tally->open->cause);

        if (open)
            waits[i].cause.holder = tally->holder;
        if (waits[i].ns || open)
            waits[out->wait_count++] = waits[i];
        if (open)
            out->open_wait = out->wait_count;
    }
    out->waits = waits;
}

void tally_read(struct tally *tally, struct arena *arena, struct thread *out)
{
    struct usage *usage = ARENA_NEW(arena, struct usage, 1);
    const struct stay *stay;

    settle_sleep(tally);
    *out = tally->latest;
    out->usage = usage;
    TABLE_FOR_EACH (stay, &tally->stays)
        usage_add(usage, &stay->usage);
    if (tally->stays.count > 1 || !table_get(&tally->stays, out->cgroup_id)) {
        out->stays = copy_sorted(&tally->stays, arena, sizeof(struct stay), compare_stays);
        out->stay_count = tally->stays.count;
    }
    if (tally->latency)
        out->latency = arena_copy(arena, tally->latency, 1, sizeof(struct latency));

    struct peer *peers = arena_copy(arena, tally->peers.items, tally->peers.count, sizeof(*peers));

    mem_sort(peers, tally->peers.count, sizeof(*peers), compare_peers);
    out->peers = peers;
    out->peer_count = tally->peers.count;
    read_waits(tally, arena, out);
}

void tally_deinit(struct tally *tally)
{
    struct wait *wait;
    struct stay *stay;

    TABLE_FOR_EACH (wait, &tally->waits)
        free_wait(wait);
    VECTOR_FOR_EACH (peer, &tally->peers)
        release_peer(peer);
    TABLE_FOR_EACH (stay, &tally->stays)
        free(stay);
    table_deinit(&tally->waits);
    VECTOR_FREE(&tally->peers);
    table_deinit(&tally->peer_index);
    table_deinit(&tally->stays);
    text_unref(tally->latest.comm);
    free(tally->latency);
}
