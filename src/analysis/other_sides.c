// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/other_sides.h"

#include <stdlib.h>

#include "analysis/peers.h"
#include "base/hash.h"

static uint64_t key_of(uint64_t thread_serial, const struct cause *cause)
{
    return hash_mix(thread_serial, wait_key(cause, GRAIN_STACK));
}

void link_index_init(struct link_index *index, const struct interval *interval)
{
    *index = (struct link_index){.interval = interval};
    index->following = mem_alloc(interval->link_count, sizeof(*index->following));
    FOR_EACH (link, interval->links, interval->link_count) {
        if (!link->next && !link->ns)
            continue;

        uint64_t key = key_of(link->thread_serial, &link->cause);
        const struct chain_link *first = table_get(&index->first, key);
        size_t at = link - interval->links;

        if (first) {
            index->following[at] = index->following[first - interval->links];
            index->following[first - interval->links] = at + 1;
        } else {
            table_add(&index->first, key, (void *)link);
        }
    }
}

void link_index_deinit(struct link_index *index)
{
    table_deinit(&index->first);
    free(index->following);
}

const struct chain_link *link_index_first(const struct link_index *index, uint64_t thread_serial,
                                          const struct cause *cause)
{
    return index->first.count ? table_get(&index->first, key_of(thread_serial, cause)) : NULL;
}

const struct chain_link *link_index_next(const struct link_index *index,
                                         const struct chain_link *link)
{
    uint32_t number = index->following[link - index->interval->links];

    return number ? &index->interval->links[number - 1] : NULL;
}

// Time goes by the other side, however many ways the chain goes on from there.
static const struct chain_link *heaviest_link(const struct link_index *index,
                                              const struct chain_link *first)
{
    const struct chain_link *links = index->interval->links;
    const struct chain_link *heaviest = NULL;
    struct table sums = {0};
    struct arena arena = {0};
    uint64_t most_ns = 0;

    for (const struct chain_link *link = first; link; link = link_index_next(index, link)) {
        uint64_t serial = link->next ? link_next(links, link)->thread_serial : 0;
        uint64_t *ns = table_get(&sums, serial);

        if (!ns)
            table_add(&sums, serial, ns = ARENA_NEW(&arena, uint64_t, 1));
        *ns += link->ns;
        if (link->next && (!heaviest || *ns > most_ns)) {
            heaviest = link;
            most_ns = *ns;
        }
    }
    table_deinit(&sums);
    arena_deinit(&arena);
    return heaviest;
}

// Of a lock, the waker may only have passed it on; of a poll, it may have come about anything.
static bool is_ended_by_other_side(const struct cause *cause)
{
    if (cause->kind == KIND_QUEUED)
        return cause->reason == REASON_WAKEUP || cause->reason == REASON_PREEMPTED;
    return cause->reason == REASON_SOCKET || cause->reason == REASON_PIPE ||
           cause->reason == REASON_CONDITION || cause->reason == REASON_CHILD;
}

struct waits_for waits_for_find(const struct link_index *index, const struct process *process,
                                const struct thread *thread, const struct cause *cause)
{
    const struct chain_link *link =
        heaviest_link(index, link_index_first(index, thread->serial, cause));
    struct waits_for found = {0};

    if (link) {
        const struct chain_link *other = link_next(index->interval->links, link);

        return (struct waits_for){other->pid, other->tid, other->comm, link->guessed};
    }
    if (cause->holder) {
        const struct thread *holder = process_find_thread(process, cause->holder);

        return (struct waits_for){process->pid, cause->holder, holder ? holder->comm : NULL, false};
    }
    if (!thread->peer_count || !is_ended_by_other_side(cause))
        return found;

    struct peer_sums sums = peers_of_thread(thread, cause);
    if (sums.count && !peer_is_interrupt(sums.items->peer))
        found = (struct waits_for){sums.items->peer->pid, sums.items->peer->tid,
                                   sums.items->peer->comm, false};
    VECTOR_FREE(&sums);
    return found;
}

static bool says_more(const struct chain_link *links, const struct chain_link *link,
                      const struct chain_link *other)
{
    bool is_known = !cause_is_unknown(&link_root(links, link)->cause);

    if (is_known == cause_is_unknown(&link_root(links, other)->cause))
        return is_known;
    return link->ns > other->ns;
}

const struct chain_link *scope_find_link(const struct interval *interval, struct scope scope,
                                         uint64_t key, enum wait_grain grain)
{
    const struct chain_link *found = NULL;

    FOR_EACH (link, interval->links, interval->link_count) {
        struct scope_walk walk = {.interval = interval, .scope = scope};

        if (!link->next || (scope.process_serial && link->process_serial != scope.process_serial) ||
            (scope.thread_serial && link->thread_serial != scope.thread_serial) ||
            (key && wait_key(&link->cause, grain) != key) ||
            (found && !says_more(interval->links, link, found)))
            continue;
        walk.scope.process_serial = link->process_serial;
        walk.scope.thread_serial = link->thread_serial;
        if (scope_next(&walk) && scope_has_cgroup(&walk, walk.thread->cgroup_id))
            found = link;
    }
    return found;
}
