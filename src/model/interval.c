// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/interval.h"

#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

// One walk serves both sealing and freeing, so that the two cannot drift apart.
static void hold_text(const struct text *text, bool take)
{
    if (take)
        text_ref(text);
    else
        text_unref(text);
}

static void hold_stack(const struct stack *stack, bool take)
{
    if (take)
        stack_ref(stack);
    else
        stack_unref(stack);
}

static void hold_cause(const struct cause *cause, bool take)
{
    hold_stack(cause->stack, take);
    hold_text(cause->object, take);
    hold_text(cause->limit, take);
}

static void hold_peer(const struct peer *peer, bool take)
{
    hold_text(peer->comm, take);
    hold_stack(peer->stack, take);
    hold_stack(peer->waited, take);
    hold_text(peer->object, take);
}

static void hold_link(const struct chain_link *link, bool take)
{
    hold_text(link->comm, take);
    hold_text(link->process_comm, take);
    hold_text(link->object, take);
    hold_cause(&link->cause, take);
}

static void hold_stall(const struct stall *stall, bool take)
{
    hold_link(&stall->victim, take);
    hold_link(&stall->culprit, take);
    hold_link(&stall->root, take);
}

// Threads that sleep alike mostly share their name and their wait, and one reference serves all.
static void hold_thread(const struct thread *thread, const struct thread *before, bool take)
{
    if (!before || thread->comm != before->comm)
        hold_text(thread->comm, take);
    hold_text(thread->name, take);
    if (!before || thread->waits != before->waits || thread->wait_count != before->wait_count)
        FOR_EACH (wait, thread->waits, thread->wait_count)
            hold_cause(&wait->cause, take);
    FOR_EACH (peer, thread->peers, thread->peer_count)
        hold_peer(peer, take);
}

static void hold_contents(const struct interval *interval, bool take)
{
    hold_text(interval->filter, take);
    FOR_EACH (note, interval->notes, interval->note_count)
        hold_text(*note, take);
    FOR_EACH (cgroup, interval->cgroups, interval->cgroup_count)
        hold_text(cgroup->path, take);
    FOR_EACH (group, interval->groups, interval->group_count) {
        hold_text(group->v1_name, take);
        hold_text(group->name, take);
    }
    FOR_EACH (process, interval->processes, interval->process_count) {
        hold_text(process->comm, take);
        hold_text(process->command_line, take);
        hold_text(process->user, take);
        hold_text(process->ending.limit, take);
        FOR_EACH (group, process->v1_groups, V1_HIERARCHIES)
            hold_text(*group, take);
        FOR_EACH (thread, process->threads, process->thread_count)
            hold_thread(thread, thread == process->threads ? NULL : thread - 1, take);
    }
    FOR_EACH (deadlock, interval->deadlocks, interval->deadlock_count)
        FOR_EACH (lock, deadlock->locks, deadlock->length)
            hold_text(*lock, take);
    FOR_EACH (wait, interval->kept_waits, interval->kept_wait_count) {
        hold_cause(&wait->cause, take);
        hold_peer(&wait->other, take);
    }
    FOR_EACH (link, interval->links, interval->link_count)
        hold_link(link, take);
    FOR_EACH (stall, interval->stalls, interval->stall_count)
        hold_stall(stall, take);
    FOR_EACH (group, interval->goroutines, interval->goroutine_group_count)
        hold_cause(&group->cause, take);
    FOR_EACH (region, interval->regions, interval->region_count) {
        hold_text(region->name, take);
        FOR_EACH (thread, region->threads, region->thread_count)
            hold_text(thread->comm, take);
    }
}

struct interval *interval_create(const struct session *session)
{
    struct interval *interval = NEW(struct interval);

    refs_init(&interval->refs);
    interval->session = session_ref(session);
    interval->self_ns = UNKNOWN;
    interval->hooks_ns = UNKNOWN;
    FOR_EACH (figure, interval->machine.of, MACHINE_FIGURES)
        *figure = UNKNOWN;
    return interval;
}

const struct interval *interval_seal(struct interval *interval)
{
    hold_contents(interval, true);
    return interval;
}

const struct interval *interval_ref(const struct interval *interval)
{
    if (interval)
        refs_take(&interval->refs);
    return interval;
}

void interval_unref(const struct interval *interval)
{
    if (!interval || !refs_drop(&interval->refs))
        return;

    struct interval *owned = (struct interval *)interval;

    hold_contents(owned, false);
    session_unref(owned->session);
    arena_deinit(&owned->arena);
    free(owned);
}

static int compare_cgroup_id(const void *id, const void *cgroup)
{
    return COMPARE(*(const uint64_t *)id, ((const struct cgroup *)cgroup)->id);
}

const struct cgroup *interval_find_cgroup(const struct interval *interval, uint64_t id)
{
    if (!interval->cgroup_count)
        return NULL;
    return bsearch(&id, interval->cgroups, interval->cgroup_count, sizeof(struct cgroup),
                   compare_cgroup_id);
}

// Equal ones mostly share an address, which spares a total many calls.
static bool same_stack(const struct stack *a, const struct stack *b)
{
    return a == b || stack_equal(a, b);
}

static bool same_text(const struct text *a, const struct text *b)
{
    return a == b || text_equal(a, b);
}

bool cause_equal(const struct cause *a, const struct cause *b)
{
    if (a == b)
        return true;
    return a->kind == b->kind && a->reason == b->reason && a->estimated == b->estimated &&
           a->idle == b->idle && a->holder == b->holder && a->cgroup_id == b->cgroup_id &&
           same_stack(a->stack, b->stack) && same_text(a->object, b->object) &&
           a->unsure == b->unsure && a->detail == b->detail && same_text(a->limit, b->limit);
}

uint64_t thread_cause_ns(const struct thread *thread, const struct wait *wait)
{
    const struct wait *first = wait;
    uint64_t ns = 0;

    if (thread->wait_count == 1)
        return wait->ns;
    while (first > thread->waits && cause_equal(&first[-1].cause, &wait->cause))
        first--;
    for (; first < thread->waits + thread->wait_count && cause_equal(&first->cause, &wait->cause);
         first++)
        ns += first->ns;
    return ns;
}

uint64_t cause_hash(const struct cause *cause)
{
    uint64_t small = (uint64_t)cause->holder << 32 | (uint64_t)cause->detail << 24 |
                     (uint64_t)cause->unsure << 16 | (uint64_t)cause->reason << 8 |
                     (uint64_t)cause->kind << 2 | (uint64_t)cause->estimated << 1 | cause->idle;

    return hash_mix(
        hash_mix(stack_hash(cause->stack), text_hash(cause->object) + text_hash(cause->limit)),
        hash_mix(small, cause->cgroup_id));
}

int limit_setting_length(const struct text *limit)
{
    return (int)strcspn(text_chars(limit), "\t");
}

const char *limit_path(const struct text *limit)
{
    const char *tab = strchr(text_chars(limit), '\t');

    return tab ? tab + 1 : NULL;
}

const char *cause_object_name(const struct cause *cause)
{
    const char *object = text_chars(cause->object);
    bool repeats = (cause->reason == REASON_PIPE && !strncmp(object, "pipe:[", 6)) ||
                   (cause->reason == REASON_SOCKET && !strncmp(object, "socket:[", 8));

    return repeats ? strchr(object, '[') : object;
}

// Interrupts differ by name alone.
bool peer_equal(const struct peer *a, const struct peer *b)
{
    return a->serial == b->serial && a->role == b->role && a->estimated == b->estimated &&
           same_stack(a->stack, b->stack) && same_stack(a->waited, b->waited) &&
           same_text(a->object, b->object) &&
           (a->serial || (a->tid == b->tid && same_text(a->comm, b->comm)));
}

uint64_t peer_hash(const struct peer *peer)
{
    uint64_t who = peer->serial ? peer->serial : text_hash(peer->comm);

    return hash_mix(
        hash_mix(who, (uint64_t)peer->role << 1 | peer->estimated),
        hash_mix(stack_hash(peer->stack), stack_hash(peer->waited) + text_hash(peer->object)));
}

void cause_ref(const struct cause *cause)
{
    hold_cause(cause, true);
}

void cause_unref(const struct cause *cause)
{
    hold_cause(cause, false);
}

void chain_link_ref(const struct chain_link *link)
{
    hold_link(link, true);
}

void chain_link_unref(const struct chain_link *link)
{
    hold_link(link, false);
}

void stall_ref(const struct stall *stall)
{
    hold_stall(stall, true);
}

void stall_unref(const struct stall *stall)
{
    hold_stall(stall, false);
}

const struct group_state *interval_find_group(const struct interval *interval, uint64_t id)
{
    size_t count = COUNT_UP_TO(interval->groups, interval->group_count, id, id);

    return count && interval->groups[count - 1].id == id ? &interval->groups[count - 1] : NULL;
}
