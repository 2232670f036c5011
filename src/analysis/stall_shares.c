// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/stall_shares.h"

#include "analysis/scale.h"
#include "base/clock.h"

// Less than this is noise for a thread, unless it is a hundredth of its time.
#define LEAST_STALL_NS (100 * NS_PER_MS)
// Every thread queues a little, so that has to take a larger part.
#define LEAST_QUEUED_PART 20
// A file may hold any weights, and their sum must not overflow.
#define MAX_WEIGHT (UINT64_MAX / (MAX_CHAIN_LINKS + 1))
// For a preemptor that is not watched. No thread has such a serial.
#define MADE_SERIAL(pid) (UINT64_C(3) << 61 | (uint64_t)(pid))

struct sharer {
    struct stall_shares *out;
    const struct interval *interval;
    struct link_index index;
    struct table processes;  // by pid; filled for the first preemptor
    struct table preemptors; // the numbers of their links, by pid
    struct table usages;     // of processes, by serial
    struct arena arena;
    const struct process *process;
    const struct thread *thread;
};

static uint32_t add_link(struct sharer *sharer, struct chain_link link)
{
    VECTOR_PUSH(&sharer->out->links, link);
    return sharer->out->links.count;
}

static void add_share(struct sharer *sharer, uint32_t number, uint64_t ns)
{
    if (ns)
        VECTOR_PUSH(
            &sharer->out->shares,
            (struct stall_share){number - 1, ns, .life_ns = usage_life_ns(sharer->thread->usage)});
}

// A NULL wait is for running.
static struct chain_link link_for(const struct process *process, const struct thread *thread,
                                  const struct wait *wait, uint32_t next)
{
    const struct wait *open = thread_open_wait(thread);
    struct chain_link link = {
        .next = next,
        .pid = process->pid,
        .tid = thread->tid,
        .open = wait ? open && cause_equal(&open->cause, &wait->cause) : !thread->exited,
        .since_ns = (int64_t)thread->open_since_ns,
        .thread_serial = thread->serial,
        .process_serial = process->serial,
        .comm = thread->comm,
        .process_comm = process->comm,
        .cause = wait ? wait->cause : (struct cause){.kind = KIND_RUN},
    };

    link.has_since = wait && link.open && thread->open_since_ns;
    return link;
}

// A chain that was cut short for want of a stack counts only where no other goes further.
static uint64_t weight_of(const struct sharer *sharer, const struct chain_link *link)
{
    if (cause_is_unknown(&link_root(sharer->interval->links, link)->cause))
        return 1;
    return MIN(link->ns, MAX_WEIGHT) + 1;
}

static void share_by_links(struct sharer *sharer, const struct chain_link *first, uint64_t ns)
{
    uint64_t weights = 0;

    for (const struct chain_link *link = first; link; link = link_index_next(&sharer->index, link))
        weights += weight_of(sharer, link);
    for (const struct chain_link *link = first; link;
         link = link_index_next(&sharer->index, link)) {
        uint64_t weight = weight_of(sharer, link);
        uint64_t part_ns = MIN(scale_rounded(ns, weight, weights), ns);

        add_share(sharer, link - sharer->interval->links + 1, part_ns);
        ns -= part_ns;
        weights -= weight;
    }
}

// A snapshot of the first release has holders, but no chains.
static uint32_t link_to_holder(struct sharer *sharer, const struct cause *cause)
{
    const struct thread *holder =
        cause->holder ? process_find_thread(sharer->process, cause->holder) : NULL;

    if (!holder || holder == sharer->thread)
        return 0;

    const struct wait *wait = holder_wait(holder, cause->object);
    struct chain_link link = link_for(sharer->process, holder, wait, 0);

    if (!wait && holder->state != 'R')
        link.cause.kind = KIND_BLOCKED;
    link.closes_cycle = thread_deadlock(sharer->interval, holder);
    return add_link(sharer, link);
}

static void share_wait(struct sharer *sharer, const struct wait *wait)
{
    const struct chain_link *first =
        link_index_first(&sharer->index, sharer->thread->serial, &wait->cause);

    if (first)
        share_by_links(sharer, first, wait->ns);
    else
        add_share(sharer,
                  add_link(sharer, link_for(sharer->process, sharer->thread, wait,
                                            link_to_holder(sharer, &wait->cause))),
                  wait->ns);
}

static const struct process *process_with_pid(struct sharer *sharer, pid_t pid)
{
    const struct interval *interval = sharer->interval;

    // Of those that have had a pid, the latest.
    for (size_t i = sharer->processes.count ? 0 : interval->process_count; i--;)
        if (!table_get(&sharer->processes, interval->processes[i].pid))
            table_add(&sharer->processes, interval->processes[i].pid,
                      (void *)&interval->processes[i]);
    return table_get(&sharer->processes, pid);
}

// The sampled stack that it ran at for longest; NULL without samples.
static const struct stack *hottest_stack(const struct thread *thread)
{
    const struct wait *hottest = NULL;

    FOR_EACH (wait, thread ? thread->waits : NULL, thread->wait_count)
        if (wait->cause.kind == KIND_RUN && wait->cause.stack &&
            (!hottest || wait->ns > hottest->ns))
            hottest = wait;
    return hottest ? hottest->cause.stack : NULL;
}

static uint32_t link_to_preemptor(struct sharer *sharer, const struct peer *peer)
{
    uintptr_t number = (uintptr_t)table_get(&sharer->preemptors, peer->pid);

    if (number)
        return number;

    const struct process *process = process_with_pid(sharer, peer->pid);
    number = add_link(
        sharer,
        (struct chain_link){
            .pid = peer->pid,
            .tid = peer->tid,
            .open = !process || !process->exited,
            .thread_serial = peer->serial,
            .process_serial = process ? process->serial : MADE_SERIAL(peer->pid),
            .comm = peer->comm,
            .process_comm = process ? process->comm : peer->comm,
            .cause = {hottest_stack(process ? process_find_thread(process, peer->tid) : NULL),
                      .kind = KIND_RUN},
        });
    table_add(&sharer->preemptors, peer->pid, (void *)number);
    return number;
}

static const struct usage *usage_of(struct sharer *sharer, const struct process *process)
{
    struct usage *usage = table_get(&sharer->usages, process->serial);

    if (!usage) {
        usage = ARENA_NEW(&sharer->arena, struct usage, 1);
        process_usage(process, usage);
        table_add(&sharer->usages, process->serial, usage);
    }
    return usage;
}

// Of two processes that queue behind each other, the one that wants far more is the noisy one.
static bool is_crowded_out(struct sharer *sharer, const struct peer *preemptor)
{
    const struct process *process = process_with_pid(sharer, preemptor->pid);

    if (!process || process == sharer->process)
        return false;

    const struct usage *own = usage_of(sharer, sharer->process);
    const struct usage *its = usage_of(sharer, process);
    return its->queued_ns >= its->run_ns / 4 &&
           (own->run_ns + own->queued_ns) / 2 >= its->run_ns + its->queued_ns;
}

// `wait` is the longest of those for a CPU, which together take `ns`.
static void share_queueing(struct sharer *sharer, const struct wait *wait, uint64_t ns)
{
    const struct thread *thread = sharer->thread;

    FOR_EACH (peer, thread->peers, thread->peer_count) {
        if (peer->role != PEER_PREEMPTOR || !peer->pid || peer_is_perftop(peer))
            continue;

        const struct peer self = {thread->serial, sharer->process->pid, thread->tid,
                                  .comm = thread->comm};
        uint32_t next = link_to_preemptor(sharer, is_crowded_out(sharer, peer) ? &self : peer);
        struct chain_link link = link_for(sharer->process, thread, wait, next);
        uint64_t part_ns = MIN(peer->ns, ns);

        link.open = link.has_since = false;
        add_share(sharer, add_link(sharer, link), part_ns);
        ns -= part_ns;
    }
}

static bool is_for_want_of_cpu(const struct cause *cause)
{
    return cause->kind == KIND_QUEUED && cause->reason != REASON_THROTTLED;
}

static void share_thread(struct sharer *sharer)
{
    const struct thread *thread = sharer->thread;
    const struct wait *longest_queued = NULL;
    size_t first = sharer->out->shares.count;
    uint64_t life_ns = usage_life_ns(thread->usage);
    uint64_t stalled_ns = 0;
    uint64_t queued_ns = 0;

    FOR_EACH (wait, thread->waits, thread->wait_count) {
        if (is_for_want_of_cpu(&wait->cause)) {
            queued_ns += wait->ns;
            if (!longest_queued || wait->ns > longest_queued->ns)
                longest_queued = wait;
        } else if (cause_is_delay(&wait->cause)) {
            stalled_ns += wait->ns;
        }
    }
    if (stalled_ns >= LEAST_STALL_NS || time_matters(stalled_ns, life_ns))
        FOR_EACH (wait, thread->waits, thread->wait_count)
            if (wait->ns && cause_is_delay(&wait->cause) && !is_for_want_of_cpu(&wait->cause))
                share_wait(sharer, wait);
    if (longest_queued && queued_ns >= life_ns / LEAST_QUEUED_PART)
        share_queueing(sharer, longest_queued, queued_ns);

    uint64_t thread_ns = 0;
    for (size_t i = first; i < sharer->out->shares.count; i++)
        thread_ns += sharer->out->shares.items[i].ns;
    for (size_t i = first; i < sharer->out->shares.count; i++)
        sharer->out->shares.items[i].thread_ns = thread_ns;
}

void stall_shares_init(struct stall_shares *shares, const struct interval *interval)
{
    struct sharer sharer = {.out = shares, .interval = interval};

    *shares = (struct stall_shares){0};
    link_index_init(&sharer.index, interval);
    FOR_EACH (link, interval->links, interval->link_count)
        add_link(&sharer, *link);
    // Nobody waits for a kernel thread's stall but through a stall of their own.
    FOR_EACH (process, interval->processes, interval->process_count) {
        sharer.process = process;
        if (process->kernel || peer_is_perftop(&(struct peer){.comm = process->comm}))
            continue;
        FOR_EACH (thread, process->threads, process->thread_count) {
            sharer.thread = thread;
            share_thread(&sharer);
        }
    }
    table_deinit(&sharer.usages);
    arena_deinit(&sharer.arena);
    table_deinit(&sharer.preemptors);
    table_deinit(&sharer.processes);
    link_index_deinit(&sharer.index);
}

void stall_shares_deinit(struct stall_shares *shares)
{
    VECTOR_FREE(&shares->links);
    VECTOR_FREE(&shares->shares);
}
