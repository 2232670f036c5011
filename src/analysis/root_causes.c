// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/root_causes.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"

// A cause matters if the time behind it is this part of the span, or this long.
#define LEAST_PART 20
#define ALWAYS_MATTERS_NS NS_PER_S
// A thread is no victim of a cause that takes less than this part of its delays.
#define LEAST_PERCENT 15

// Roots that count as one. Each root link begins as a group of its own.
struct group {
    struct group *merged_into;
    const struct chain_link *root;
    const struct chain_link *waiter;
    uint64_t fixed_key; // 0 for ROOT_THREAD
    uint64_t ns;
    uint64_t root_ns;
    uint64_t waiter_ns;
    size_t share_count;
    const struct stall_share **shares;
    uint64_t last_thread_serial;
    uint64_t last_thread_ns;
};

static const struct deadlock *deadlock_of(const struct interval *interval,
                                          const struct chain_link *root)
{
    if (!root->closes_cycle && !cause_is_stall(&root->cause))
        return NULL;
    FOR_EACH (deadlock, interval->deadlocks, interval->deadlock_count)
        FOR_EACH (tid, deadlock->tids, deadlock->length)
            if (*tid == root->tid && (root->closes_cycle || root->cause.reason == REASON_LOCK))
                return deadlock;
    return NULL;
}

// 0 unless the root waits for something that other processes can wait for too.
static uint64_t resource_key(const struct chain_link *root)
{
    const struct cause *cause = &root->cause;

    if (cause->limit)
        return hash_mix(1, text_hash(cause->limit)) | 1;
    if (!cause_is_delay(cause))
        return 0;
    if (cause->reason == REASON_MEMORY || cause->detail == DETAIL_NFS ||
        cause->detail == DETAIL_DIRTY || cause->detail == DETAIL_SWAP)
        return hash_mix(cause->reason == REASON_MEMORY ? 2 : 3, cause->detail) | 1;
    if (cause->reason == REASON_THROTTLED || cause->detail == DETAIL_FROZEN_FS ||
        cause->detail == DETAIL_CONNECT || cause->detail == DETAIL_SEND ||
        cause->detail == DETAIL_REPLY || cause->detail == DETAIL_DNS)
        return hash_mix(4, text_hash(link_object(root))) | 1;
    return 0;
}

static uint64_t fixed_key(const struct interval *interval, const struct chain_link *root)
{
    const struct deadlock *deadlock = deadlock_of(interval, root);

    if (deadlock || root->closes_cycle)
        return hash_mix(5, deadlock ? deadlock->tids[0] : root->tid) | 1;
    return resource_key(root);
}

// Where it runs does not tell one cause from another, nor which of its files or locks it waits for.
static uint64_t activity_key(const struct chain_link *root)
{
    const struct cause *cause = &root->cause;
    bool is_anywhere =
        cause->kind != KIND_BLOCKED || (!cause->idle && cause->detail != DETAIL_UNDER_LOCK);

    return hash_mix(cause->kind == KIND_BLOCKED ? cause->reason : REASON_COUNT,
                    is_anywhere ? 0 : stack_hash(cause->stack));
}

static uint64_t thread_key(const struct group *group)
{
    return group->root->thread_serial;
}

static uint64_t process_key(const struct group *group)
{
    return hash_mix(group->root->process_serial, activity_key(group->root));
}

// Such as the backends of one database, which come and go with the requests.
static uint64_t family_key(const struct group *group)
{
    const struct chain_link *waiter = group->waiter;
    const struct chain_link *root = group->root;
    uint64_t key = hash_mix(text_hash(root->process_comm), activity_key(root));

    if (!waiter || waiter->cause.kind == KIND_QUEUED)
        return key;
    // Locks of one name in two processes are two locks.
    if (waiter->process_serial == root->process_serial)
        return hash_mix(hash_mix(key, waiter->process_serial), text_hash(link_object(waiter)));
    // An interpreter reaches one call through different frames, and a server is one to its clients.
    if (waiter->cause.detail == DETAIL_REPLY && link_object(waiter))
        key = hash_mix(text_hash(root->process_comm),
                       root->cause.kind == KIND_BLOCKED ? root->cause.reason : REASON_COUNT);
    return hash_mix(key, text_hash(link_object(waiter)));
}

// Among roots that do the same, one that still does is the more useful.
static void merge(struct group *into, struct group *group, bool prefers_open)
{
    bool is_better = prefers_open && group->root->open != into->root->open
                         ? group->root->open
                         : group->root_ns > into->root_ns;

    if (is_better) {
        into->root = group->root;
        into->root_ns = group->root_ns;
        into->waiter = group->waiter ?: into->waiter;
    }
    into->waiter = into->waiter ?: group->waiter;
    into->ns += group->ns;
    group->merged_into = into;
}

static void merge_by(struct group *groups, size_t count, uint64_t (*key_of)(const struct group *))
{
    struct table by_key = {0};

    FOR_EACH (group, groups, count) {
        if (!group->ns || group->merged_into)
            continue;

        uint64_t key = group->fixed_key ?: key_of(group);
        struct group *into = table_get(&by_key, key);

        if (into)
            merge(into, group, key_of != thread_key || group->fixed_key);
        else
            table_add(&by_key, key, group);
    }
    table_deinit(&by_key);
}

static const struct chain_link *link_of(const struct root_causes *causes,
                                        const struct stall_share *share)
{
    return &causes->shares.links.items[share->link];
}

static void add_to_own_group(const struct root_causes *causes, struct group *groups,
                             const struct stall_share *share)
{
    const struct chain_link *links = causes->shares.links.items;
    const struct chain_link *root = link_of(causes, share);
    const struct chain_link *waiter = NULL;

    for (; root->next; root = link_next(links, root))
        waiter = root;

    struct group *group = &groups[root - links];
    if (!group->root) {
        group->root = root;
        group->fixed_key = fixed_key(causes->interval, root);
    }
    group->ns += share->ns;
    group->root_ns = group->ns;
    if (waiter && share->ns > group->waiter_ns) {
        group->waiter = waiter;
        group->waiter_ns = share->ns;
    }
}

static struct group *group_of(const struct root_causes *causes, struct group *groups,
                              const struct stall_share *share)
{
    const struct chain_link *links = causes->shares.links.items;
    struct group *group = &groups[link_root(links, link_of(causes, share)) - links];

    while (group->merged_into)
        group = group->merged_into;
    return group;
}

// Gives each group its shares, without those of the threads for which it is a minor cause. Returns
// the groups that have any.
static size_t deal_shares(struct root_causes *causes, struct group *groups, struct group **dealt)
{
    const struct stall_share *all = causes->shares.shares.items;
    size_t count = 0;

    VECTOR_FOR_EACH (share, &causes->shares.shares)
        group_of(causes, groups, share)->share_count++;
    for (size_t first = 0, end; first < causes->shares.shares.count; first = end) {
        uint64_t serial = link_of(causes, &all[first])->thread_serial;

        for (end = first; end < causes->shares.shares.count &&
                          link_of(causes, &all[end])->thread_serial == serial;
             end++) {
            struct group *group = group_of(causes, groups, &all[end]);

            group->last_thread_ns =
                all[end].ns + (group->last_thread_serial == serial ? group->last_thread_ns : 0);
            group->last_thread_serial = serial;
        }
        FOR_EACH (share, all + first, end - first) {
            struct group *group = group_of(causes, groups, share);

            if (group->last_thread_ns < share->thread_ns / 100 * LEAST_PERCENT)
                continue;
            if (!group->shares) {
                group->shares =
                    ARENA_NEW(&causes->arena, const struct stall_share *, group->share_count);
                group->share_count = group->ns = 0;
                dealt[count++] = group;
            }
            group->shares[group->share_count++] = share;
            group->ns += share->ns;
        }
    }
    return count;
}

static int compare_victims(const void *first, const void *second)
{
    const struct victim *a = first;
    const struct victim *b = second;

    return COMPARE(b->ns, a->ns) ?: COMPARE(a->link->thread_serial, b->link->thread_serial);
}

static bool is_older(const struct chain_link *link, const struct chain_link *other)
{
    return !other ||
           (link->has_since ? link->since_ns : 0) < (other->has_since ? other->since_ns : 0);
}

static void list_victims(struct root_causes *causes, struct root_cause *cause)
{
    struct table processes = {0};
    uint64_t heaviest_ns = 0;

    cause->victims = ARENA_NEW(&causes->arena, struct victim, cause->share_count);
    FOR_EACH (item, cause->shares, cause->share_count) {
        const struct stall_share *share = *item;
        const struct chain_link *link = link_of(causes, share);
        struct victim *victim = cause->victims + cause->victim_count - (cause->victim_count > 0);

        if (!victim->link || victim->link->thread_serial != link->thread_serial) {
            victim = &cause->victims[cause->victim_count++];
            cause->life_ns += share->life_ns;
            heaviest_ns = 0;
        }
        victim->ns += share->ns;
        if (share->ns > heaviest_ns) {
            victim->link = link;
            heaviest_ns = share->ns;
        }
        if (link->open && link->cause.kind == KIND_BLOCKED && is_older(link, cause->oldest) &&
            (link->next || !cause->waiter))
            cause->oldest = link;
        table_add_key(&processes, link->process_serial);
    }
    cause->process_count = processes.count;
    table_deinit(&processes);
    FOR_EACH (victim, cause->victims, cause->victim_count)
        cause->held_up_count += victim->link->next != 0;
    mem_sort(cause->victims, cause->victim_count, sizeof(struct victim), compare_victims);
}

static void note_root(struct root_causes *causes, const struct root_cause *cause, uint64_t serial)
{
    if (!table_get(&causes->by_root, serial))
        table_add(&causes->by_root, serial, (void *)cause);
}

static size_t chain_length(const struct chain_link *links, const struct chain_link *link)
{
    size_t length = 1;

    for (; link->next; link = link_next(links, link))
        length++;
    return length;
}

// The length at which most time waits, where a longer chain counts for more.
static size_t heaviest_length(const struct root_causes *causes, const struct root_cause *cause)
{
    double weights[MAX_CHAIN_LENGTH + 1] = {0};
    size_t heaviest = 0;

    FOR_EACH (share, cause->shares, cause->share_count) {
        size_t length = MIN(chain_length(causes->shares.links.items, link_of(causes, *share)),
                            MAX_CHAIN_LENGTH);

        weights[length] += (double)(*share)->ns * (double)length;
        heaviest = weights[length] > weights[heaviest] ? length : heaviest;
    }
    return heaviest;
}

// The heaviest chain that waits for the first thread of the cause's, and goes on alike; or NULL.
static const struct chain_link *longer_chain(const struct root_causes *causes,
                                             const struct root_cause *cause, uint64_t least_ns)
{
    const struct chain_link *links = causes->shares.links.items;
    size_t length = chain_length(links, cause->chain) + 1;
    const struct chain_link *found = NULL;

    FOR_EACH (share, cause->shares, cause->share_count) {
        const struct chain_link *link = link_of(causes, *share);

        if ((*share)->ns > least_ns && link->next &&
            link_next(links, link)->thread_serial == cause->chain->thread_serial &&
            chain_length(links, link) == length && link_root(links, link) == cause->root) {
            found = link;
            least_ns = (*share)->ns;
        }
    }
    return found;
}

// Finds the heaviest chain, and who is at the root. The chosen root gives way to one that does the
// same if no such chain leads to it.
static void walk_chains(struct root_causes *causes, struct root_cause *cause)
{
    const struct chain_link *links = causes->shares.links.items;
    const struct chain_link *chosen_root = cause->root;
    size_t length = heaviest_length(causes, cause);
    struct table root_processes = {0};
    uint64_t most_ns = 0;
    unsigned best_rank = 0;

    FOR_EACH (share, cause->shares, cause->share_count) {
        const struct chain_link *first = link_of(causes, *share);
        const struct chain_link *root = first;
        const struct chain_link *waiter = NULL;

        for (; root->next; root = link_next(links, root))
            waiter = root;

        unsigned rank = (chain_length(links, first) == length) * 2 + (root == chosen_root);
        if (rank > best_rank || (rank == best_rank && (*share)->ns > most_ns)) {
            cause->chain = first;
            cause->root = root;
            cause->waiter = waiter;
            best_rank = rank;
            most_ns = (*share)->ns;
        }
        if (root->open || !chosen_root->open)
            table_add_key(&root_processes, root->process_serial);
        if (waiter && (*share)->link < causes->interval->link_count && !root->closes_cycle) {
            note_root(causes, cause, root->thread_serial);
            if (first->process_serial != root->process_serial)
                note_root(causes, cause, root->process_serial);
        }
    }
    // A client's first wait may have ended unexplained, which leaves it lighter than its server.
    for (const struct chain_link *longer;
         (longer = longer_chain(causes, cause, most_ns / LEAST_PART));)
        cause->chain = longer;
    cause->root_process_count = root_processes.count;
    table_deinit(&root_processes);
}

static int compare_groups(const void *first, const void *second)
{
    const struct group *a = *(struct group *const *)first;
    const struct group *b = *(struct group *const *)second;

    return COMPARE(b->ns, a->ns) ?: COMPARE(a->root->thread_serial, b->root->thread_serial) ?: COMPARE(a, b);
}

static void list_causes(struct root_causes *causes, struct group **groups, size_t count)
{
    uint64_t least_ns = MIN(causes->interval->elapsed_ns / LEAST_PART, ALWAYS_MATTERS_NS);
    struct table threads = {0};
    struct table processes = {0};

    mem_sort(groups, count, sizeof(struct group *), compare_groups);
    while (count && groups[count - 1]->ns < least_ns)
        count--;
    causes->unlisted_count = count - MIN(count, MAX_ROOT_CAUSES);
    FOR_EACH (item, groups, MIN(count, MAX_ROOT_CAUSES)) {
        const struct group *group = *item;

        VECTOR_PUSH(&causes->list, (struct root_cause){
                                       .kind = group->fixed_key ? ROOT_RESOURCE : ROOT_THREAD,
                                       .key = group->fixed_key ?: family_key(group),
                                       .root = group->root,
                                       .stalled_ns = group->ns,
                                       .shares = group->shares,
                                       .share_count = group->share_count,
                                   });
    }
    VECTOR_FOR_EACH (cause, &causes->list) {
        walk_chains(causes, cause);
        list_victims(causes, cause);
        cause->deadlock = deadlock_of(causes->interval, cause->root);
        if (cause->deadlock || cause->root->closes_cycle)
            cause->kind = ROOT_CYCLE;
        FOR_EACH (victim, cause->victims, cause->victim_count) {
            table_add_key(&threads, victim->link->thread_serial);
            table_add_key(&processes, victim->link->process_serial);
        }
    }
    causes->thread_count = threads.count;
    causes->process_count = processes.count;
    table_deinit(&threads);
    table_deinit(&processes);
}

void root_causes_init(struct root_causes *causes, const struct interval *interval)
{
    *causes = (struct root_causes){.interval = interval};
    stall_shares_init(&causes->shares, interval);

    size_t count = causes->shares.links.count;
    struct group *groups = mem_alloc(count, sizeof(*groups));
    struct group **dealt = mem_alloc(count, sizeof(struct group *));

    VECTOR_FOR_EACH (share, &causes->shares.shares)
        add_to_own_group(causes, groups, share);
    merge_by(groups, count, thread_key);
    merge_by(groups, count, process_key);
    merge_by(groups, count, family_key);
    list_causes(causes, dealt, deal_shares(causes, groups, dealt));
    free(dealt);
    free(groups);
}

void root_causes_deinit(struct root_causes *causes)
{
    stall_shares_deinit(&causes->shares);
    VECTOR_FREE(&causes->list);
    table_deinit(&causes->by_root);
    arena_deinit(&causes->arena);
    *causes = (struct root_causes){0};
}

const struct root_cause *root_causes_of(const struct root_causes *causes, uint64_t serial)
{
    return causes ? table_get(&causes->by_root, serial) : NULL;
}
