// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/chains/chains.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/hash.h"
#include "live/chains/search.h"
#include "model/copy.h"
#include "runtimes/postgresql.h"

// A server that stalls later than this after a request may have stalled on another.
#define MAX_SERVING_NS NS_PER_S

struct chain_step {
    struct episode episode;
    const struct lead *lead; // by which it leads on; may be NULL
    bool guessed;
    bool is_sole;
    const struct tracked_thread *awaited_child; // at a root, if the chain was cut short there
};

struct chain {
    struct chain_step steps[MAX_CHAIN_LENGTH];
    size_t count;
    bool closes_cycle;
};

struct round {
    struct chains *chains;
    const struct chains_input *input;
    struct search search;
    struct table described_cycles;
    VECTOR(struct episode) joiners; // waits for a child that have turned out to be deadlocked
    struct text_pool texts;
};

void chains_deinit(struct chains *chains)
{
    open_waits_deinit(&chains->open_waits);
    stall_finder_deinit(&chains->stalls);
    chain_set_deinit(&chains->set);
    VECTOR_FREE(&chains->wanted.targets);
    VECTOR_FREE(&chains->changed);
    VECTOR_FREE(&chains->deadlocks);
    arena_deinit(&chains->arena);
    table_deinit(&chains->cycles);
    table_deinit(&chains->last_cycles);
}

void chains_restore_verdicts(struct chains *chains, const struct thread_table *thread_table)
{
    changed_verdicts_restore(&chains->changed, thread_table);
}

// An event loop passes requests on in the order in which they came.
static const struct lead *lead_for_request(const struct round *round, const struct leads *leads,
                                           uint64_t asked_ns)
{
    uint64_t earliest_ns = asked_ns - servers_tolerance_ns(&round->search.episodes, asked_ns);
    const struct lead *chosen = NULL;
    uint64_t least_ns = UINT64_MAX;

    FOR_EACH (lead, leads->items, leads->count) {
        uint64_t ns = lead->endpoint.asked_ns;

        // What was sent before the request counts only if nothing was sent after it.
        ns = ns >= asked_ns      ? ns - asked_ns
             : ns >= earliest_ns ? MAX_SERVING_NS + asked_ns - ns
                                 : UINT64_MAX / 2 - lead->endpoint.socket_wait;
        if (ns < least_ns) {
            chosen = lead;
            least_ns = ns;
        }
    }
    return chosen;
}

static bool is_certain(const struct chain_step *step)
{
    const struct leads *leads = step->episode.leads;

    return step->episode.is_open && !step->guessed && step->is_sole &&
           (step->episode.cause.reason == REASON_LOCK || (leads && leads->is_untimed));
}

// The same for each rotation of the same waits. 0 if something else could end one of them.
static uint64_t identify_cycle(const struct round *round, const struct chain_step *steps,
                               size_t count)
{
    const struct census *census = round->input->census;
    bool is_of_mutexes = true;
    uint64_t id = 0;

    FOR_EACH (step, steps, count) {
        const struct episode *episode = &step->episode;

        if (!is_certain(step) || (step->lead && census && census->began_ns < episode->began_ns))
            return 0;
        is_of_mutexes &= episode->cause.reason == REASON_LOCK;
        id += hash_mix(episode->thread->serial, episode->thread->state.since_ns);
    }
    // The locks report those.
    return is_of_mutexes ? 0 : id | 1;
}

static void make_stall(struct round *round, struct episode *episode, enum detail detail)
{
    struct cause *cause = episode->ended ? &episode->ended->causes[KIND_BLOCKED] : NULL;

    cause_set_verdict(&episode->cause, VERDICT_STALLED);
    episode->cause.detail = detail;
    if (episode->is_open) {
        changed_verdicts_change(&round->chains->changed, episode->thread, VERDICT_STALLED, detail);
    } else if (cause) {
        cause_set_verdict(cause, VERDICT_STALLED);
        cause->detail = detail;
    }
}

// `first` is the index of its oldest thread.
static void describe_deadlock(struct round *round, const struct chain_step *steps, size_t count,
                              size_t first)
{
    struct chains *chains = round->chains;
    pid_t *tids = ARENA_NEW(&chains->arena, pid_t, count);
    const struct text **objects = ARENA_NEW(&chains->arena, const struct text *, count);

    for (size_t i = 0; i < count; i++) {
        const struct episode *episode = &steps[(first + i) % count].episode;

        tids[i] = episode->thread->tid;
        objects[i] = episode->cause.object
                         ?: text_intern_string(&round->input->thread_table->names,
                                               reason_name(episode->cause.reason));
    }
    VECTOR_PUSH(
        &chains->deadlocks,
        (struct deadlock){steps[first].episode.thread->process->facts.pid, count, tids, objects});
}

// Its waits are read one after another, so it is a deadlock only if it stood a refresh ago too.
static void judge_cycle(struct round *round, struct chain_step *steps, size_t count, size_t oldest)
{
    uint64_t id = identify_cycle(round, steps, count);

    if (!id)
        return;
    table_add_key(&round->chains->cycles, id);
    if (!table_get(&round->chains->last_cycles, id))
        return;
    bool is_new = !table_get(&round->described_cycles, id);
    FOR_EACH (step, steps, count) {
        if (!step->episode.cause.idle)
            continue;
        make_stall(round, &step->episode, DETAIL_NONE);
        if (is_new && step->episode.cause.reason == REASON_CHILD && step->episode.thread->watched)
            VECTOR_PUSH(&round->joiners, step->episode);
    }
    if (is_new)
        describe_deadlock(round, steps, count, oldest);
    table_add_key(&round->described_cycles, id);
}

// The last step has led back to the one at `start`. Wherever a chain enters a cycle, it ends at
// the cycle's oldest thread, so that all have one root.
static void close_cycle(struct round *round, struct chain *chain, size_t start)
{
    size_t oldest = start;

    for (size_t i = start; i < chain->count; i++) {
        const struct chain_step *step = &chain->steps[i];

        if (!step->episode.is_open || step->guessed)
            return;
        if (step->episode.thread->serial < chain->steps[oldest].episode.thread->serial)
            oldest = i;
    }
    judge_cycle(round, chain->steps + start, chain->count - start, oldest - start);
    if (!oldest && chain->count == MAX_CHAIN_LENGTH)
        return;
    if (oldest)
        chain->count = oldest + 1;
    else
        chain->steps[chain->count++] = chain->steps[0];
    chain->closes_cycle = true;
}

static void extend(struct round *round, struct chain *chain)
{
    for (;;) {
        struct chain_step *last = &chain->steps[chain->count - 1];
        struct other_side side = search_other_side(&round->search, &last->episode, last->lead);
        const struct leads *leads = side.episode.leads;

        if (!side.episode.thread)
            return;
        last->guessed = side.guessed || last->episode.is_stand_in ||
                        (chain->count > 1 && last->lead && last->episode.leads->is_event_loop);
        last->is_sole = side.is_sole;
        for (size_t i = 0; i < chain->count; i++) {
            if (chain->steps[i].episode.thread == side.episode.thread) {
                close_cycle(round, chain, i);
                return;
            }
        }
        if (chain->count == MAX_CHAIN_LENGTH)
            return;
        chain->steps[chain->count++] = (struct chain_step){
            .episode = side.episode,
            .lead =
                leads ? lead_for_request(round, leads, search_asked_ns(&last->episode, last->lead))
                      : NULL,
        };
    }
}

// Of an event loop's sockets, only those count for which it was found to be stalled.
static bool is_awaited(const struct episode *episode, const struct lead *lead)
{
    return episode->cause.idle || episode->leads->count == 1 || episode->leads->may_await_reply ||
           lead->endpoint.socket_wait != SOCKET_MAYBE_REPLY;
}

// Whether the server's wait is one that it began on getting the request.
static bool waits_on_request(const struct round *round, const struct chain_step *client,
                             const struct chain_step *server)
{
    uint64_t asked_ns = search_asked_ns(&client->episode, client->lead);
    uint64_t began_ns = search_asked_ns(&server->episode, server->lead);

    // It awaits more than a capture names.
    if (server->lead && server->episode.leads->count == MAX_AWAITED)
        return true;
    return began_ns + servers_tolerance_ns(&round->search.episodes, asked_ns) >= asked_ns &&
           began_ns < asked_ns + MAX_SERVING_NS;
}

// Short waits, each for another client, can fill a subscriber's whole wait.
static bool is_held_up_throughout(const struct episode *client, const struct episode *server)
{
    return server->is_open && !server->is_stand_in &&
           window_ns(server->window) >= window_ns(client->window) / 2;
}

// A server with a subscriber waits for other clients meanwhile, and so neither runs nor sleeps
// all the way to its answer.
static bool works_on_request(struct round *round, const struct chain_step *client,
                             const struct chain_step *server)
{
    const struct episode *work = &server->episode;
    bool has_answered = episode_waker(&client->episode) && !client->guessed;

    if (work->thread->process == client->episode.thread->process)
        return false;
    if (work->cause.kind != KIND_BLOCKED)
        return has_answered && episodes_never_blocked(&round->search.episodes, work->thread,
                                                      client->episode.window);
    if (!episode_is_stall(work))
        return has_answered && work->cause.reason == REASON_SLEEP &&
               waits_on_request(round, client, server);

    bool may_serve_others = client->guessed || (client->episode.is_open && !has_answered &&
                                                !is_held_up_throughout(&client->episode, work));
    // Then only a request that it has sent on ties the stall to this client.
    if (may_serve_others && !(server->lead && server->lead->endpoint.asked_ns))
        return false;
    return (!server->lead || is_awaited(work, server->lead)) &&
           waits_on_request(round, client, server);
}

static void find_awaited_replies(struct round *round, struct chain *chain)
{
    for (size_t i = chain->count - 1; i--;) {
        struct chain_step *step = &chain->steps[i];

        if (!step->episode.cause.unsure || !step->lead || !step->episode.leads->may_await_reply)
            continue;
        if (works_on_request(round, step, step + 1) ||
            search_is_request_unread(&round->search, &step->episode, step->lead))
            make_stall(round, &step->episode, DETAIL_REPLY);
        else
            step->guessed = true;
    }
}

static bool is_calm(const struct episode *episode)
{
    return episode->cause.kind == KIND_BLOCKED && !episode_is_stall(episode);
}

// Where one calm wait leads only to another, the first thread is the one to look at.
static void trim_calm_end(struct chain *chain)
{
    for (; chain->count > 2 && !chain->closes_cycle; chain->count--) {
        const struct chain_step *last = &chain->steps[chain->count - 1];
        struct chain_step *before = &chain->steps[chain->count - 2];

        if (!is_calm(&last->episode) || !is_calm(&before->episode) ||
            episode_waker(&before->episode))
            return;
        if (before->episode.cause.reason == REASON_CHILD && !before->guessed)
            before->awaited_child = last->episode.thread;
    }
}

static struct chain_link link_of(struct round *round, const struct chain_step *step)
{
    const struct episode *episode = &step->episode;
    const struct tracked_thread *thread = episode->thread;
    const struct tracked_thread *child = step->awaited_child;
    bool is_waiting = episode->is_open && episode->cause.kind == KIND_BLOCKED;
    struct chain_link link = link_of_thread(thread);

    link.open = episode->is_open;
    link.has_since = is_waiting && episode->began_ns != thread->enrolled_ns;
    link.cause = episode->cause;
    link.object = step->lead ? step->lead->address : NULL;
    if (link.has_since)
        link.since_ns = (int64_t)(episode->began_ns - round->input->session_start_ns);
    if (child) {
        char name[64];

        snprintf(name, sizeof(name), "%s (%d)", text_chars(child->comm), child->tid);
        link.object = text_intern_string(&round->texts, name);
    }
    if (is_waiting && episode->cause.idle &&
        postgresql_read_title(thread->process->facts.command_line).state ==
            SESSION_IDLE_IN_TRANSACTION)
        link.cause.detail = DETAIL_IN_TRANSACTION;
    return link;
}

static void add_links(struct round *round, const struct chain *chain, uint64_t weight_ns)
{
    uint32_t next = 0;

    for (size_t i = chain->count; i--;) {
        const struct chain_step *step = &chain->steps[i];
        struct chain_link link = link_of(round, step);

        link.next = next;
        link.guessed = next && (step->guessed || step[1].episode.is_stand_in);
        link.closes_cycle = !next && chain->closes_cycle;
        link.ns = i ? 0 : weight_ns;
        next = chain_set_add(&round->chains->set, &link);
        if (!next)
            return;
    }
}

static void offer_stall(struct round *round, const struct chain *chain)
{
    const struct chain_step *first = chain->steps, *last = &chain->steps[chain->count - 1];

    // Samples from /proc have no true lengths.
    if (round->input->thread_table->records->is_polled ||
        !stall_finder_wants(&round->chains->stalls, &first->episode,
                            chain->count > 1 ? last->episode.thread : NULL))
        return;

    struct stall stall = {.victim = link_of(round, first)};
    if (chain->count > 1) {
        stall.culprit = link_of(round, first + 1);
        stall.victim.guessed = first->guessed || first[1].episode.is_stand_in;
    }
    if (chain->count > 2) {
        stall.root = link_of(round, last);
        FOR_EACH (step, first + 1, chain->count - 2)
            stall.culprit.guessed |= step->guessed || step[1].episode.is_stand_in;
    }
    (chain->count > 2 ? &stall.root : &stall.culprit)->closes_cycle = chain->closes_cycle;
    stall_finder_add(&round->chains->stalls, &first->episode, stall);
}

static void follow_lead(struct round *round, const struct episode *episode, const struct lead *lead,
                        size_t lead_count)
{
    struct chain chain;

    chain.steps[0] = (struct chain_step){*episode, .lead = lead};
    chain.count = 1;
    chain.closes_cycle = false;
    extend(round, &chain);
    find_awaited_replies(round, &chain);
    trim_calm_end(&chain);
    if (!episode_is_stall(&chain.steps[0].episode))
        return;
    offer_stall(round, &chain);
    // Beside a lead that is followed, one that leads nowhere has to keep its share.
    if (chain.count > 1 || lead_count > 1)
        add_links(round, &chain, MAX(episode->weight_ns / lead_count, 1));
}

static void follow_episode(struct round *round, const struct episode *episode)
{
    const struct leads *leads = episode->leads;
    // Two processes may each wait to read what the other has yet to write.
    bool may_deadlock = leads && leads->is_untimed && episode->is_open &&
                        episode->cause.reason == REASON_PIPE &&
                        episode->thread->process->living_threads == 1;
    size_t count = 0;

    if (!episode_is_stall(episode) && !may_deadlock && !(leads && leads->may_await_reply))
        return;
    FOR_EACH (lead, leads ? leads->items : NULL, leads->count)
        count += is_awaited(episode, lead);
    FOR_EACH (lead, count ? leads->items : NULL, leads->count)
        if (is_awaited(episode, lead))
            follow_lead(round, episode, lead, count);
    if (!count)
        follow_lead(round, episode, NULL, 1);
}

static bool has_waits_to_follow(const struct chains *chains, const struct tracked_thread *thread)
{
    const struct cause *open = attribution_open_cause(&thread->attribution, &thread->state);

    VECTOR_FOR_EACH (resolved, &thread->attribution.resolved_waits)
        if (resolved->leads ||
            (resolved->causes[KIND_BLOCKED].reason && !resolved->causes[KIND_BLOCKED].idle))
            return true;
    return open && (!open->idle || table_get(&chains->open_waits.by_serial, thread->serial));
}

static void follow_thread(struct round *round, struct tracked_thread *thread)
{
    if ((!thread->watched && !thread->segments.count) ||
        !has_waits_to_follow(round->chains, thread))
        return;

    struct episode_list list = episodes_of(&round->search.episodes, thread);
    FOR_EACH (episode, list.items, list.count)
        follow_episode(round, episode);
}

bool chains_follow(struct chains *chains, const struct chains_input *input)
{
    const struct thread_table *table = input->thread_table;
    struct round round = {
        .chains = chains,
        .input = input,
        .search = {{table,
                    &chains->open_waits,
                    {table->scope.interval_start_ns, input->cut_ns},
                    .wanted = &chains->wanted},
                   .census = input->census},
    };
    const struct open_wait *wait;

    chain_set_deinit(&chains->set);
    chains->deadlocks.count = 0;
    stall_finder_begin_round(&chains->stalls);
    arena_deinit(&chains->arena);
    chains->arena = (struct arena){0};
    VECTOR_FOR_EACH (thread, &table->active)
        follow_thread(&round, *thread);
    TABLE_FOR_EACH (wait, &chains->open_waits.by_serial) {
        struct tracked_thread *thread = open_wait_thread(wait, table);

        if (thread && !thread->active)
            follow_thread(&round, thread);
    }
    for (size_t i = 0; i < round.joiners.count; i++) {
        struct episode joiner = round.joiners.items[i];

        follow_episode(&round, &joiner);
    }
    VECTOR_FREE(&round.joiners);
    search_deinit(&round.search);
    table_deinit(&round.described_cycles);
    text_pool_deinit(&round.texts);
    return chains->wanted.targets.count;
}

void chains_request(struct chains *chains, struct flush_request *flush)
{
    VECTOR_FOR_EACH (target, &chains->wanted.targets)
        VECTOR_PUSH(&flush->targets, *target);
    flush->census = chains->wanted.census;
    chains->wanted.targets.count = 0;
    chains->wanted.census = CENSUS_NOT_NEEDED;
}

void chains_finish(struct chains *chains, const struct chains_input *input,
                   struct interval *interval)
{
    chain_set_read(&chains->set, interval);
    stall_finder_finish(&chains->stalls, input->thread_table, input->session_start_ns, interval);
    if (chains->deadlocks.count) {
        FOR_EACH (deadlock, interval->deadlocks, interval->deadlock_count)
            VECTOR_PUSH(&chains->deadlocks, *deadlock);
        interval->deadlock_count = chains->deadlocks.count;
        interval->deadlocks =
            deadlocks_copy(&interval->arena, chains->deadlocks.items, chains->deadlocks.count);
    }
    table_deinit(&chains->last_cycles);
    chains->last_cycles = chains->cycles;
    chains->cycles = (struct table){0};
    open_waits_sweep(&chains->open_waits, input->thread_table, input->cut_ns);
}
