// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/chains/search.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "runtimes/postgresql.h"
#include "runtimes/wait_rule.h"

#define MAX_OWNERS 64 // of one endpoint, or children of one process that may end its wait
// Owners change without notice, as when a server hands a socket to its child.
#define CENSUS_LIFE_NS (5 * NS_PER_S)
// Any request lies unread for a moment.
#define LEAST_UNREAD_NS (100 * NS_PER_MS)
// From a child's fork until its parent has seen it start.
#define MAX_SPAWN_NS (250 * NS_PER_MS)

struct child {
    uint64_t parent_key;
    const struct tracked_process *process;
};

struct child_list {
    const struct child *items;
    size_t count;
};

void search_deinit(struct search *search)
{
    table_deinit(&search->blockers);
    VECTOR_FREE(&search->children);
    servers_deinit(&search->servers);
    lock_holders_deinit(&search->lock_holders);
    episodes_deinit(&search->episodes);
}

uint64_t search_asked_ns(const struct episode *waiter, const struct lead *lead)
{
    return lead && lead->endpoint.asked_ns ? lead->endpoint.asked_ns : waiter->began_ns;
}

static struct other_side side_of_peer(struct search *search, const struct episode *waiter,
                                      const struct resolved_peer *peer)
{
    struct tracked_thread *thread =
        thread_table_find_thread(search->episodes.table, peer->slot, peer->generation);

    // A kernel thread only passes on what a device or a timer has done.
    if (!thread || thread == waiter->thread || !thread->tid ||
        (thread->process->facts.kernel && peer->peer.role == PEER_WAKER))
        return (struct other_side){0};
    if (peer->peer.role == PEER_PREEMPTOR)
        return (struct other_side){.episode =
                                       episodes_running(&search->episodes, thread, waiter->window)};

    struct other_side side = {.episode =
                                  episodes_dominant(&search->episodes, thread, waiter->window)};
    if (side.episode.cause.kind == KIND_BLOCKED && !side.episode.cause.reason)
        side.episode.cause.stack = peer->peer.stack;
    return side;
}

static struct other_side find_preemptor(struct search *search, const struct episode *waiter)
{
    const struct resolved_peer *main = NULL;

    FOR_EACH (other, waiter->ended->peers, waiter->ended->peer_count)
        if (other->peer.role == PEER_PREEMPTOR && other->share > (main ? main->share : 0))
            main = other;
    return main ? side_of_peer(search, waiter, main) : (struct other_side){0};
}

// Whoever sends a signal has interrupted the wait, as a timeout does.
static const struct resolved_peer *true_waker(const struct episode *waiter)
{
    const struct resolved_peer *waker = episode_waker(waiter);
    bool awaits_signal = waiter->cause.reason == REASON_CHILD ||
                         waiter->cause.reason == REASON_SIGNAL ||
                         postgresql_is_lock(waiter->cause.object);

    if (waker && waker->peer.stack && !awaits_signal &&
        stack_has_kernel_frame(waker->peer.stack,
                               "complete_signal|signal_wake_up*|zap_other_threads"))
        return NULL;
    return waker;
}

static int compare_parents(const void *first, const void *second)
{
    const struct child *a = first;
    const struct child *b = second;

    return COMPARE(a->parent_key, b->parent_key)
               ?: COMPARE(a->process->facts.serial, b->process->facts.serial);
}

// The living ones, oldest first.
static struct child_list children_of(struct search *search, uint64_t key)
{
    if (!search->children.count) {
        VECTOR_FOR_EACH (process, &search->episodes.table->processes)
            if ((*process)->living_threads && (*process)->facts.pid)
                VECTOR_PUSH(&search->children, (struct child){(*process)->parent_key, *process});
        VECTOR_SORT(&search->children, compare_parents);
    }

    const struct child *all = search->children.items;
    size_t end = COUNT_UP_TO(all, search->children.count, parent_key, key);
    size_t first = key ? COUNT_UP_TO(all, end, parent_key, key - 1) : end;

    return all ? (struct child_list){all + first, end - first} : (struct child_list){0};
}

// Of processes that could each end the wait, the one that seems most taken up with something.
static struct other_side choose_process(struct search *search, const struct episode *waiter,
                                        const struct tracked_process *const *processes,
                                        size_t count, uint64_t asked_ns)
{
    struct other_side chosen = {0};

    FOR_EACH (process, processes, count) {
        struct other_side side =
            servers_find(&search->servers, &search->episodes, *process, waiter, asked_ns);

        if (side.episode.thread && (!chosen.episode.thread ||
                                    engagement_of(&side.episode) > engagement_of(&chosen.episode)))
            chosen = side;
    }
    chosen.guessed |= count > 1;
    chosen.is_sole &= count == 1;
    return chosen;
}

static struct other_side find_joined_thread(struct search *search, const struct episode *waiter)
{
    VECTOR_FOR_EACH (thread, &waiter->thread->process->threads)
        if ((*thread)->own_tid == waiter->leads->child && !(*thread)->exited)
            return (struct other_side){
                episodes_dominant(&search->episodes, *thread, waiter->window), .is_sole = true};
    return (struct other_side){0};
}

// The newest are the likeliest to be waited for.
static struct other_side find_child(struct search *search, const struct episode *waiter)
{
    struct child_list children = children_of(search, waiter->thread->process->key);
    const struct tracked_process *chosen[MAX_OWNERS];
    pid_t wanted = waiter->leads ? waiter->leads->child : 0;
    size_t count = 0;

    for (size_t i = children.count; i-- && count < MAX_OWNERS;) {
        const struct tracked_process *child = children.items[i].process;

        if (!wanted || children.count == 1 || child->threads.items[0]->own_tid == wanted)
            chosen[count++] = child;
    }
    return choose_process(search, waiter, chosen, count, waiter->began_ns);
}

// A thread that has run a command polls for its output, and polled input has no lead.
static struct other_side find_new_child(struct search *search, const struct episode *waiter)
{
    struct child_list children = children_of(search, waiter->thread->process->key);

    if (!children.count)
        return (struct other_side){0};

    uint64_t suspended_ns = clock_read_ns(CLOCK_BOOTTIME) - clock_offsets.boot_ns - clock_now_ns();
    uint64_t began_boot_ns = waiter->began_ns + suspended_ns;
    const struct tracked_process *nearest = NULL;
    uint64_t least_ns = MAX_SPAWN_NS;

    for (size_t i = children.count; i-- && i + MAX_OWNERS >= children.count;) {
        const struct tracked_process *child = children.items[i].process;
        uint64_t ns =
            MAX(child->start_boot_ns, began_boot_ns) - MIN(child->start_boot_ns, began_boot_ns);

        if (ns < least_ns) {
            nearest = child;
            least_ns = ns;
        }
    }

    struct other_side side = choose_process(search, waiter, &nearest, !!nearest, waiter->began_ns);
    side.guessed = true;
    return side;
}

// A shell keeps a copy of each descriptor that it gives to the command that it waits for.
static bool only_waits_for(struct search *search, const struct tracked_process *parent,
                           const struct tracked_process *const *owners, size_t count)
{
    bool has_child = false;

    FOR_EACH (owner, owners, count)
        has_child |= (*owner)->parent_key == parent->key;
    if (!has_child || parent->living_threads != 1)
        return false;

    const struct episode *open = episodes_open(&search->episodes, parent->threads.items[0]);
    return open && (open->cause.reason == REASON_CHILD || open->cause.reason == REASON_SIGNAL);
}

static void ask_for_census(struct search *search, enum census_need need)
{
    search->episodes.wanted->census = MAX(search->episodes.wanted->census, need);
}

// Those who took a lock stand for all who share its descriptor. Returns how many there are.
static size_t list_owners(struct search *search, const struct episode *waiter, uint64_t id,
                          const struct tracked_process *owners[MAX_OWNERS])
{
    const struct tracked_process *own = waiter->thread->process;
    const struct endpoint_owner *first = NULL;
    size_t found = census_find(search->census, id, &first);
    bool has_taker = false;
    bool has_own = false;
    size_t count = 0;

    FOR_EACH (owner, first, MIN(found, MAX_OWNERS)) {
        const struct tracked_process *process =
            table_get(&search->episodes.table->processes_by_key, owner->process_key);

        if (!process || !process->living_threads) {
            if (waiter->is_open && episode_is_stall(waiter))
                ask_for_census(search, CENSUS_NEEDED);
            continue;
        }
        has_own |= process == own;
        if (process == own || !process->facts.pid || (has_taker && !owner->took_lock) ||
            (count && owners[count - 1] == process))
            continue;
        count = owner->took_lock && !has_taker ? 0 : count;
        has_taker |= owner->took_lock;
        owners[count++] = process;
    }
    if (!count && has_own)
        owners[count++] = own;
    return count;
}

// A thread that was waiting before the request came has not seen it. The request may be queued for
// it, or have nothing to do with it.
static bool may_be_bystander(const struct search *search, const struct episode *client,
                             const struct other_side *side, uint64_t asked_ns)
{
    const struct episode *server = &side->episode;

    return client->cause.detail == DETAIL_REPLY && server->thread && !side->is_sole &&
           server->cause.kind == KIND_BLOCKED &&
           server->began_ns + servers_tolerance_ns(&search->episodes, asked_ns) < asked_ns;
}

static struct other_side find_owner(struct search *search, const struct episode *waiter,
                                    const struct lead *lead)
{
    const struct census *census = search->census;
    const struct tracked_process *owners[MAX_OWNERS];
    const struct tracked_process *working[MAX_OWNERS];
    bool is_lock = waiter->cause.reason == REASON_FILE_LOCK;
    size_t working_count = 0;

    if (!census || (is_lock && census->began_ns < waiter->began_ns))
        return (struct other_side){0};

    size_t count = list_owners(search, waiter, lead->endpoint.id, owners)
                       ?: list_owners(search, waiter, lead->endpoint.second_id, owners);
    FOR_EACH (owner, owners, count)
        if (!only_waits_for(search, *owner, owners, count))
            working[working_count++] = *owner;

    // A lock can pass from one holder to the next while a waiter sleeps on.
    if (waiter->is_open && episode_is_stall(waiter) && (count || is_lock) &&
        census->began_ns + (is_lock ? 0 : CENSUS_LIFE_NS) < search->episodes.interval.from_ns)
        ask_for_census(search, is_lock ? CENSUS_NEEDED : CENSUS_WELCOME);

    struct other_side side =
        choose_process(search, waiter, working, working_count, search_asked_ns(waiter, lead));
    side.guessed |= lead->endpoint.is_ambiguous ||
                    may_be_bystander(search, waiter, &side, search_asked_ns(waiter, lead));
    side.is_sole &= waiter->thread->process->living_threads == 1 || is_lock;
    return side;
}

// A capture looks for the peer among only so many sockets of a port, so a busy server's are missed.
bool search_is_request_unread(struct search *search, const struct episode *waiter,
                              const struct lead *lead)
{
    const struct census *census = search->census;
    const struct endpoint_owner *peer;

    if (!waiter->is_open || waiter->leads->is_event_loop ||
        !census_find(census, lead->endpoint.id, &peer) || !peer->has_unread)
        return false;

    bool is_overdue = census->began_ns > search_asked_ns(waiter, lead) + LEAST_UNREAD_NS;
    if (!is_overdue || census->began_ns + CENSUS_LIFE_NS < search->episodes.interval.from_ns)
        ask_for_census(search, CENSUS_NEEDED);
    return is_overdue;
}

struct blocker {
    struct tracked_thread *thread; // may be NULL
};

static bool is_same_database(struct backend_title a, struct backend_title b)
{
    return !a.state || (a.database_length == b.database_length &&
                        !memcmp(a.database, b.database, a.database_length));
}

// When the first of the waiters for this kind of lock began to wait. The others may queue behind
// it.
static uint64_t queue_began_ns(struct search *search, const struct episode *waiter,
                               struct child_list siblings, struct backend_title own)
{
    uint64_t began_ns = waiter->began_ns;

    FOR_EACH (sibling, siblings.items, siblings.count) {
        const struct episode *open =
            episodes_open(&search->episodes, sibling->process->threads.items[0]);

        if (open && !strcmp(text_chars(open->cause.object), text_chars(waiter->cause.object)) &&
            is_same_database(own, postgresql_read_title(sibling->process->facts.command_line)))
            began_ns = MIN(began_ns, open->began_ns);
    }
    return began_ns;
}

// The session of the same database that has been idle in a transaction for longest; failing that,
// the only one at work. One that fell idle after the queue had formed gives way to a long query.
// The lock table is in the server's own memory, which is not read.
static struct tracked_thread *guess_blocker(struct search *search, const struct episode *waiter,
                                            struct backend_title own)
{
    struct child_list siblings = children_of(search, waiter->thread->process->parent_key);
    bool may_be_idle = postgresql_lock_outlasts_transaction(waiter->cause.object);
    uint64_t queued_ns = queue_began_ns(search, waiter, siblings, own);
    struct tracked_thread *oldest = NULL;
    struct tracked_thread *other = NULL;
    struct tracked_thread *long_query = NULL;
    uint64_t oldest_ns = UINT64_MAX;
    size_t other_count = 0;
    size_t long_query_count = 0;

    FOR_EACH (sibling, siblings.items, siblings.count) {
        struct tracked_thread *thread = sibling->process->threads.items[0];
        const struct episode *open = episodes_open(&search->episodes, thread);
        struct backend_title title = postgresql_read_title(sibling->process->facts.command_line);

        if (!title.state || thread == waiter->thread || !is_same_database(own, title))
            continue;
        if (title.state == SESSION_IDLE_IN_TRANSACTION && open && open->began_ns < oldest_ns) {
            oldest = thread;
            oldest_ns = open->began_ns;
        } else if (title.state == SESSION_ACTIVE || title.state == SESSION_IDLE_IN_TRANSACTION ||
                   (may_be_idle && title.state == SESSION_IDLE)) {
            other = thread;
            other_count++;
        }
        if (title.state == SESSION_ACTIVE &&
            (open ? open->began_ns < queued_ns
                  : thread->busy_ns > window_ns(search->episodes.interval) / 2)) {
            long_query = thread;
            long_query_count++;
        }
    }
    if (long_query_count && oldest &&
        oldest_ns > queued_ns + servers_tolerance_ns(&search->episodes, queued_ns))
        return long_query_count == 1 ? long_query : NULL;
    return oldest ?: other_count == 1 ? other : NULL;
}

static struct other_side find_blocker(struct search *search, const struct episode *waiter)
{
    const struct tracked_process *process = waiter->thread->process;
    struct backend_title own = postgresql_read_title(process->facts.command_line);
    uint64_t key = hash_mix(hash_mix(process->parent_key, text_hash(waiter->cause.object)),
                            hash_bytes(own.database ?: "", own.database_length));
    struct blocker *blocker = table_get(&search->blockers, key);

    if (!blocker) {
        blocker = ARENA_NEW(&search->episodes.arena, struct blocker, 1);
        blocker->thread = guess_blocker(search, waiter, own);
        table_add(&search->blockers, key, blocker);
    }
    if (!blocker->thread || blocker->thread == waiter->thread)
        return (struct other_side){0};
    return (struct other_side){
        episodes_dominant(&search->episodes, blocker->thread, waiter->window), .guessed = true};
}

// The machine itself holds these up, whoever happens to end them.
static bool has_no_other_side(const struct cause *cause)
{
    return cause->limit || !cause->reason || cause->reason == REASON_THROTTLED ||
           cause->reason == REASON_MEMORY || cause->reason == REASON_STOPPED ||
           cause->reason == REASON_SLEEP ||
           ((cause->reason == REASON_DISK || cause->reason == REASON_PAGE_FAULT) &&
            cause->detail != DETAIL_FUSE);
}

struct other_side search_other_side(struct search *search, const struct episode *waiter,
                                    const struct lead *lead)
{
    const struct cause *cause = &waiter->cause;

    if (cause->kind == KIND_RUN || has_no_other_side(cause))
        return (struct other_side){0};
    if (cause->kind == KIND_QUEUED)
        return find_preemptor(search, waiter);
    if (cause->reason == REASON_LOCK && !postgresql_is_lock(cause->object))
        return lock_holders_find(&search->lock_holders, &search->episodes, waiter);

    const struct resolved_peer *waker = true_waker(waiter);
    // Any of its descriptors can end a poll, and waiters for FUSE also wake each other.
    if (lead && (!waker || cause->detail == DETAIL_FUSE ||
                 (waiter->leads->has_several && !lead->endpoint.has_answered))) {
        struct other_side owner = find_owner(search, waiter, lead);

        if (owner.episode.thread || !waker || cause->detail != DETAIL_FUSE)
            return owner;
    }
    if (waker)
        return side_of_peer(search, waiter, waker);
    if (cause->reason == REASON_LOCK)
        return find_blocker(search, waiter);
    if (waiter->leads && waiter->leads->child_is_thread)
        return find_joined_thread(search, waiter);

    if (cause->reason == REASON_POLL && cause->idle && waiter->is_open && !waiter->leads)
        return find_new_child(search, waiter);

    // Node's execSync() polls its child's pipes.
    bool may_run_child = cause->reason == REASON_POLL && cause->detail == DETAIL_EVENT_LOOP;
    struct other_side side = cause->reason == REASON_CHILD || may_run_child
                                 ? find_child(search, waiter)
                                 : (struct other_side){0};
    side.guessed |= may_run_child;
    return side;
}
