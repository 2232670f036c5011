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
    const struct wait *a = &(*(struct wait_total *const *)left)->wait;
    const struct wait *b = &(*(struct wait_total *const *)right)->wait;

    RETURN_IF_ORDERED(COMPARE(b->ns, a->ns));
    RETURN_IF_ORDERED(COMPARE(a->cause.kind, b->cause.kind));
    RETURN_IF_ORDERED(COMPARE(a->cause.reason, b->cause.reason));
    RETURN_IF_ORDERED(COMPARE(a->cause.cgroup_id, b->cause.cgroup_id));
    RETURN_IF_ORDERED(COMPARE(a->cause.estimated, b->cause.estimated));
    RETURN_IF_ORDERED(COMPARE(a->cause.idle, b->cause.idle));
    RETURN_IF_ORDERED(compare_texts(a->cause.object, b->cause.object));
    RETURN_IF_ORDERED(COMPARE(a->cause.unsure, b->cause.unsure));
    RETURN_IF_ORDERED(COMPARE(a->cause.detail, b->cause.detail));
    RETURN_IF_ORDERED(compare_texts(a->cause.limit, b->cause.limit));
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
    return compare_stacks(a->waited, b->waited)
               ?: strcmp(text_chars(a->object), text_chars(b->object));
}

static int compare_stays(const void *a, const void *b)
{
    return COMPARE(((const struct stay *)a)->cgroup_id, ((const struct stay *)b)->cgroup_id);
}

static bool has_cause(const void *wait, const void *cause)
{
    return cause_equal(&((const struct wait_total *)wait)->wait.cause, cause);
}

static bool is_detailed(const struct cause *cause)
{
    return cause->stack || cause->object;
}

static struct wait_total *wait_for(struct thread_total *sums, const struct cause *cause)
{
    uint64_t hash = cause_hash(cause);
    struct wait_total *sum = table_find(&sums->waits, hash, has_cause, cause);

    if (!sum) {
        sum = wait_total_create(cause);
        table_add(&sums->waits, hash, sum);
        sums->detail_count += is_detailed(cause);
    }
    return sum;
}

// The sum for the wait at that position in its thread.
static struct wait_total *wait_at(struct thread_total *sums, size_t position, struct cause cause)
{
    struct wait_total **recent = &sums->recent[position % THREAD_TOTAL_RECENT_WAITS];

    cause.holder = 0;
    if (!*recent || !cause_equal(&(*recent)->wait.cause, &cause))
        *recent = wait_for(sums, &cause);
    return *recent;
}

static void add_time(struct thread_total *sums, struct wait_total *sum, const struct stack *stack,
                     uint64_t ns)
{
    wait_total_add(sum, sum->wait.cause.stack ? stack : NULL, ns, !sums->lacks_room,
                   &sums->place_count);
}

static void release_peer(const struct peer *peer)
{
    text_unref(peer->comm);
    stack_unref(peer->stack);
    stack_unref(peer->waited);
    text_unref(peer->object);
}

static bool is_peer(const void *value, const void *wanted)
{
    return peer_equal(value, wanted);
}

// A peer's time from before its interval counts only as far as this total has waiting time for it.
static uint64_t time_of_peer(const struct thread_total *sums, const struct peer *peer)
{
    const struct stay *stay;
    uint64_t waited_ns = 0;

    if (!peer->earlier_ns)
        return peer->ns;
    TABLE_FOR_EACH (stay, &sums->stays)
        waited_ns += peer->role == PEER_WAKER ? stay->usage.blocked_ns : stay->usage.queued_ns;
    return peer->ns + MIN(peer->earlier_ns, waited_ns);
}

// NULL if it is new.
static struct peer *find_peer(struct thread_total *sums, const struct peer *wanted)
{
    struct table *index = &sums->peer_index;

    if (sums->peers.count <= MAX_UNINDEXED_PEERS) {
        VECTOR_FOR_EACH (peer, &sums->peers)
            if (peer->serial == wanted->serial && peer_equal(peer, wanted))
                return peer;
        return NULL;
    }
    while (index->count < sums->peers.count) {
        struct peer *peer = &sums->peers.items[index->count];

        table_add(index, peer_hash(peer), peer);
    }
    return table_find(index, peer_hash(wanted), is_peer, wanted);
}

static struct peer *peer_for(struct thread_total *sums, const struct peer *peer)
{
    struct peer *sum = find_peer(sums, peer);
    bool is_others = peer->serial == THREAD_TOTAL_OTHER_PEERS_SERIAL;

    if (sum)
        return sum;

    struct peer added = *peer;

    added.comm = is_others ? text_from("[others]") : text_ref(peer->comm);
    added.ns = added.earlier_ns = 0;
    stack_ref(added.stack);
    stack_ref(added.waited);
    text_ref(added.object);
    if (sums->peers.count == sums->peers.capacity) // they are about to move
        table_deinit(&sums->peer_index);
    VECTOR_PUSH(&sums->peers, added);
    sums->detail_count += !is_others;
    return &sums->peers.items[sums->peers.count - 1];
}

static void add_peer(struct thread_total *sums, const struct peer *peer)
{
    uint64_t ns = time_of_peer(sums, peer);

    if (!ns)
        return;

    struct peer *sum = peer_for(sums, peer);

    sum->ns += ns;
    sum->pid = peer->pid;
    sum->tid = peer->tid;
    if (peer->comm && peer->comm != sum->comm)
        text_assign(&sum->comm, peer->comm);
}

static struct usage *usage_in(struct thread_total *sums, uint64_t cgroup_id)
{
    if (sums->recent_stay && sums->recent_stay->cgroup_id == cgroup_id)
        return &sums->recent_stay->usage;

    struct stay *stay = table_get(&sums->stays, cgroup_id);

    if (!stay) {
        stay = NEW(struct stay);
        stay->cgroup_id = cgroup_id;
        table_add(&sums->stays, cgroup_id, stay);
    }
    sums->recent_stay = stay;
    return &stay->usage;
}

static void settle_sleep(struct thread_total *sums)
{
    if (sums->slept_ns && sums->open) {
        add_time(sums, sums->open, sums->open_stack, sums->slept_ns);
        usage_in(sums, sums->latest.cgroup_id)->blocked_ns += sums->slept_ns;
    }
    sums->slept_ns = 0;
}

static bool is_stackless(const struct wait_total *sum, const struct cause *to)
{
    return sum && sum->wait.ns && !sum->wait.cause.stack && sum->wait.cause.kind == to->kind;
}

// The wait without a stack that the earlier time of `cause` was most likely charged to: the one
// that was left open, or else one in its cgroup.
static struct wait *find_stackless(const struct thread_total *sums, const struct cause *cause)
{
    struct wait_total *best = NULL;
    struct wait_total *sum;

    if (is_stackless(sums->open, cause))
        return &sums->open->wait;
    TABLE_FOR_EACH (sum, &sums->waits) {
        if (!is_stackless(sum, cause))
            continue;

        int nearer = best ? (sum->wait.cause.cgroup_id == cause->cgroup_id) -
                                (best->wait.cause.cgroup_id == cause->cgroup_id)
                          : 1;
        if (nearer > 0 || (!nearer && compare_waits(&sum, &best) < 0))
            best = sum;
    }
    return best ? &best->wait : NULL;
}

// A stack that came late takes over the time that earlier intervals showed as [no stack].
static void move_earlier(struct thread_total *sums, const struct wait *wait)
{
    struct cause cause = wait->cause;

    cause.holder = 0;
    for (uint64_t left_ns = wait->earlier_ns; left_ns;) {
        struct wait *from = find_stackless(sums, &wait->cause);

        if (!from)
            return;

        uint64_t ns = MIN(left_ns, from->ns);
        // The time keeps the cgroup that it was spent in.
        cause.cgroup_id = from->cause.cgroup_id;

        add_time(sums, wait_for(sums, &cause), cause.stack, ns);
        from->ns -= ns;
        left_ns -= ns;
    }
}

// A float's exponent and first six bits: the order of the buckets is that of the lengths.
static unsigned bucket_of(uint64_t ns)
{
    unsigned shift = ns < 128 ? 0 : 57 - __builtin_clzll(ns);

    return 64 * shift + (unsigned)(ns >> shift);
}

uint64_t length_counts_median_ns(const struct length_counts *lengths)
{
    unsigned bucket = 0;

    for (size_t seen = lengths->buckets[0]; 2 * seen < lengths->count;)
        seen += lengths->buckets[++bucket];

    unsigned shift = bucket < 128 ? 0 : bucket / 64 - 1;
    return ((uint64_t)(bucket - 64 * shift + 1) << shift) - 1;
}

static bool can_fold_wait(const struct thread_total *sums, const struct wait_total *sum)
{
    return sum != sums->open && is_detailed(&sum->wait.cause);
}

static bool can_fold_peer(const struct peer *peer)
{
    return peer->serial != THREAD_TOTAL_OTHER_PEERS_SERIAL;
}

static void count_length(struct length_counts *lengths, uint64_t ns)
{
    lengths->buckets[bucket_of(ns)]++;
    lengths->count++;
}

void thread_total_count_details(const struct thread_total *sums, struct length_counts *lengths)
{
    const struct wait_total *sum;

    TABLE_FOR_EACH (sum, &sums->waits)
        if (can_fold_wait(sums, sum))
            count_length(lengths, sum->wait.ns);
    VECTOR_FOR_EACH (peer, &sums->peers)
        if (can_fold_peer(peer))
            count_length(lengths, peer->ns);
}

// A table cannot grow while it is swept, so what leaves it waits here to be added again.
struct removal {
    const struct thread_total *sums;
    uint64_t longest_ns;
    const struct table *successors;
    VECTOR(void *) taken;
};

static bool take_if(bool wanted, void *value, struct removal *sweep)
{
    if (wanted)
        VECTOR_PUSH(&sweep->taken, value);
    return wanted;
}

static bool take_short_wait(void *value, void *context)
{
    const struct wait_total *sum = value;
    struct removal *sweep = context;

    return take_if(sum->wait.ns <= sweep->longest_ns && can_fold_wait(sweep->sums, sum), value,
                   sweep);
}

// `old` has left the table.
static void merge_wait(struct thread_total *sums, struct wait_total *old, const struct cause *into)
{
    struct wait_total *sum = wait_for(sums, into);
    struct wait *parts = mem_alloc(wait_total_count(old), sizeof(*parts));
    size_t count = wait_total_read(old, NULL, parts, NULL);

    sums->place_count -= old->places.count;
    FOR_EACH (part, parts, count)
        add_time(sums, sum, part->cause.stack, part->ns);
    free(parts);
    if (sums->open == old)
        sums->open = sum;
    sums->detail_count -= is_detailed(&old->wait.cause);
    memset(sums->recent, 0, sizeof(sums->recent));
    wait_total_destroy(old);
}

static void fold_peers(struct thread_total *sums, uint64_t longest_ns)
{
    uint64_t folded_ns[PEER_PREEMPTOR + 1][2] = {0}; // by role, and by whether it is estimated
    size_t kept = 0;

    VECTOR_FOR_EACH (peer, &sums->peers) {
        if (peer->ns <= longest_ns && can_fold_peer(peer)) {
            folded_ns[peer->role][peer->estimated] += peer->ns;
            release_peer(peer);
        } else {
            sums->peers.items[kept++] = *peer;
        }
    }
    if (kept == sums->peers.count)
        return;
    sums->detail_count -= sums->peers.count - kept;
    sums->overflowed = true;
    // Room for two roles' others, exact and estimated. The rest goes back, to bound a total.
    sums->peers.count = kept;
    sums->peers.capacity = kept + 4;
    sums->peers.items = mem_resize(sums->peers.items, sums->peers.capacity, sizeof(struct peer));
    table_deinit(&sums->peer_index);
    for (size_t role = 0; role < ARRAY_LEN(folded_ns); role++)
        for (int estimated = 0; estimated < 2; estimated++)
            add_peer(sums, &(struct peer){.serial = THREAD_TOTAL_OTHER_PEERS_SERIAL,
                                          .ns = folded_ns[role][estimated],
                                          .role = role,
                                          .estimated = estimated});
}

void thread_total_fold_details(struct thread_total *sums, uint64_t longest_ns)
{
    struct removal sweep = {.sums = sums, .longest_ns = longest_ns};

    table_sweep(&sums->waits, take_short_wait, &sweep);
    VECTOR_FOR_EACH (taken, &sweep.taken) {
        struct cause plainer = ((struct wait_total *)*taken)->wait.cause;

        if (!plainer.object)
            plainer.stack = NULL;
        plainer.object = NULL;
        merge_wait(sums, *taken, &plainer);
        sums->overflowed = true;
    }
    VECTOR_FREE(&sweep.taken);
    fold_peers(sums, longest_ns);
}

static void fold_shorter_half(struct thread_total *sums)
{
    struct length_counts lengths = {0};

    thread_total_count_details(sums, &lengths);
    thread_total_fold_details(sums, length_counts_median_ns(&lengths));
}

static bool take_moved_wait(void *value, void *context)
{
    struct removal *sweep = context;

    return take_if(table_get(sweep->successors, ((struct wait_total *)value)->wait.cause.cgroup_id),
                   value, sweep);
}

static bool take_moved_stay(void *value, void *context)
{
    struct removal *sweep = context;

    return take_if(table_get(sweep->successors, ((struct stay *)value)->cgroup_id), value, sweep);
}

void thread_total_move_cgroups(struct thread_total *sums, const struct table *successors)
{
    struct removal sweep = {.successors = successors};

    settle_sleep(sums);
    sums->latest.cgroup_id = cgroup_table_successor(successors, sums->latest.cgroup_id);
    table_sweep(&sums->waits, take_moved_wait, &sweep);
    VECTOR_FOR_EACH (taken, &sweep.taken) {
        struct cause moved = ((struct wait_total *)*taken)->wait.cause;

        moved.cgroup_id = cgroup_table_successor(successors, moved.cgroup_id);
        merge_wait(sums, *taken, &moved);
    }
    sweep.taken.count = 0;
    sums->recent_stay = NULL;
    table_sweep(&sums->stays, take_moved_stay, &sweep);
    VECTOR_FOR_EACH (taken, &sweep.taken) {
        struct stay *stay = *taken;

        usage_add(usage_in(sums, cgroup_table_successor(successors, stay->cgroup_id)),
                  &stay->usage);
        free(stay);
    }
    VECTOR_FREE(&sweep.taken);
}

void thread_total_add(struct thread_total *sums, const struct thread *thread)
{
    settle_sleep(sums);
    FOR_EACH (wait, thread->waits, thread->wait_count)
        if (wait->earlier_ns && wait->cause.stack)
            move_earlier(sums, wait);
    sums->open = NULL;
    for (uint32_t i = 0; i < thread->wait_count; i++) {
        const struct stack *stack = thread->waits[i].cause.stack;
        struct wait_total *sum = wait_at(sums, i, thread->waits[i].cause);

        add_time(sums, sum, stack, thread->waits[i].ns);
        if (i + 1 == thread->open_wait) {
            if (stack != sums->open_stack) {
                stack_unref(sums->open_stack);
                sums->open_stack = stack_ref(stack);
            }
            sums->open = sum;
            sums->holder = thread->waits[i].cause.holder;
        }
    }
    FOR_EACH (peer, thread->peers, thread->peer_count)
        add_peer(sums, peer);
    FOR_EACH (stay, thread->stays, thread->stay_count)
        usage_add(usage_in(sums, stay->cgroup_id), &stay->usage);
    if (!thread->stay_count)
        usage_add(usage_in(sums, thread->cgroup_id), thread->usage);
    if (thread->latency && !sums->latency)
        sums->latency = NEW(struct latency);
    latency_add(sums->latency, thread->latency);
    while (sums->detail_count > THREAD_TOTAL_MAX_DETAILS)
        fold_shorter_half(sums);

    if (sums->latest.comm != thread->comm)
        text_assign(&sums->latest.comm, thread->comm);
    if (sums->latest.name != thread->name)
        text_assign(&sums->latest.name, thread->name);
    sums->latest.serial = thread->serial;
    sums->latest.cgroup_id = thread->cgroup_id;
    sums->latest.open_since_ns = thread->open_since_ns;
    sums->latest.tid = thread->tid;
    sums->latest.state = thread->state;
    sums->latest.exited = thread->exited;
}

static struct stay *read_stays(const struct thread_total *sums, struct arena *arena)
{
    struct stay *stays = ARENA_NEW(arena, struct stay, sums->stays.count);
    const struct stay *stay;
    size_t count = 0;

    TABLE_FOR_EACH (stay, &sums->stays)
        stays[count++] = *stay;
    mem_sort(stays, count, sizeof(*stays), compare_stays);
    return stays;
}

static void read_waits(const struct thread_total *sums, struct arena *arena, struct thread *out)
{
    struct wait_total **order = mem_alloc(sums->waits.count, sizeof(struct wait_total *)), *sum;
    size_t count = 0, room = 0;

    TABLE_FOR_EACH (sum, &sums->waits) {
        order[count++] = sum;
        room += wait_total_count(sum);
    }
    mem_sort((void *)order, count, sizeof(struct wait_total *), compare_waits);

    struct wait *waits = ARENA_NEW(arena, struct wait, room);
    FOR_EACH (each, order, count) {
        struct wait *first = waits + out->wait_count;
        size_t open_index = 0;
        size_t added = wait_total_read(*each, *each == sums->open ? &sums->open_stack : NULL, first,
                                       &open_index);

        if (*each == sums->open) {
            out->open_wait = out->wait_count + open_index + 1;
            FOR_EACH (wait, first, added)
                wait->cause.holder = sums->holder;
        }
        out->wait_count += added;
    }
    out->waits = waits;
    free((void *)order);
}

void thread_total_read(struct thread_total *sums, struct arena *arena, struct thread *out)
{
    struct usage *usage = ARENA_NEW(arena, struct usage, 1);
    const struct stay *stay;

    settle_sleep(sums);
    *out = sums->latest;
    out->usage = usage;
    TABLE_FOR_EACH (stay, &sums->stays)
        usage_add(usage, &stay->usage);
    if (sums->stays.count > 1 || !table_get(&sums->stays, out->cgroup_id)) {
        out->stays = read_stays(sums, arena);
        out->stay_count = sums->stays.count;
    }
    if (sums->latency)
        out->latency = arena_copy(arena, sums->latency, 1, sizeof(struct latency));

    struct peer *peers = arena_copy(arena, sums->peers.items, sums->peers.count, sizeof(*peers));

    mem_sort(peers, sums->peers.count, sizeof(*peers), compare_peers);
    out->peers = peers;
    out->peer_count = sums->peers.count;
    read_waits(sums, arena, out);
}

void thread_total_deinit(struct thread_total *sums)
{
    struct wait_total *wait;
    struct stay *stay;

    TABLE_FOR_EACH (wait, &sums->waits)
        wait_total_destroy(wait);
    stack_unref(sums->open_stack);
    VECTOR_FOR_EACH (peer, &sums->peers)
        release_peer(peer);
    TABLE_FOR_EACH (stay, &sums->stays)
        free(stay);
    table_deinit(&sums->waits);
    VECTOR_FREE(&sums->peers);
    table_deinit(&sums->peer_index);
    table_deinit(&sums->stays);
    text_unref(sums->latest.comm);
    text_unref(sums->latest.name);
    free(sums->latency);
}
