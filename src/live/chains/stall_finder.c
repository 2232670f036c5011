// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/chains/stall_finder.h"

#define TRIMMED_AT ((size_t)4 * (MAX_ENDED_STALLS + MAX_OPEN_STALLS))

struct open_tally {
    size_t count;
    uint64_t longest_ns;
};

void stall_finder_begin_round(struct stall_finder *finder)
{
    VECTOR_FOR_EACH (found, &finder->found)
        stall_unref(&found->stall);
    finder->found.count = 0;
    finder->floor_ns = 0;
    table_deinit_with(&finder->open_by_key, free);
}

static void forget_last(struct stall_finder *finder)
{
    VECTOR_FOR_EACH (found, &finder->last)
        stall_unref(&found->stall);
    VECTOR_FREE(&finder->last);
}

void stall_finder_deinit(struct stall_finder *finder)
{
    stall_finder_begin_round(finder);
    VECTOR_FREE(&finder->found);
    forget_last(finder);
}

struct chain_link link_of_thread(const struct tracked_thread *thread)
{
    return (struct chain_link){
        .pid = thread->process->facts.pid,
        .tid = thread->tid,
        .thread_serial = thread->serial,
        .process_serial = thread->process->facts.serial,
        .comm = thread->comm,
        .process_comm = thread->process->facts.comm,
    };
}

static struct open_tally *tally_of(struct stall_finder *finder, uint64_t key)
{
    struct open_tally *tally = table_get(&finder->open_by_key, key);

    if (!tally)
        table_add(&finder->open_by_key, key, tally = NEW(struct open_tally));
    return tally;
}

static void trim(struct stall_finder *finder)
{
    size_t room[] = {MAX_ENDED_STALLS, MAX_OPEN_STALLS};
    size_t kept = 0;

    VECTOR_SORT(&finder->found, stall_compare);
    table_deinit_with(&finder->open_by_key, free);
    VECTOR_FOR_EACH (found, &finder->found) {
        const struct chain_link *victim = &found->stall.victim;
        struct open_tally *tally = victim->open ? tally_of(finder, found->key) : NULL;

        if (!room[victim->open] || (tally && tally->count == SURE_VICTIMS)) {
            stall_unref(&found->stall);
            continue;
        }
        if (tally)
            *tally = (struct open_tally){tally->count + 1, MAX(tally->longest_ns, victim->ns)};
        if (!--room[victim->open] && !victim->open)
            finder->floor_ns = victim->ns;
        finder->found.items[kept++] = *found;
    }
    finder->found.count = kept;
}

static uint64_t length_of(const struct episode *episode)
{
    return episode->window.to_ns - MIN(episode->began_ns, episode->window.to_ns);
}

static uint64_t key_of(const struct episode *episode, uint64_t root_serial)
{
    return root_serial
               ?: stall_resource_key(&episode->cause, episode->thread->process->facts.serial);
}

bool stall_finder_wants(struct stall_finder *finder, const struct episode *episode,
                        const struct tracked_thread *root)
{
    const struct found_stall *latest =
        finder->found.count ? &finder->found.items[finder->found.count - 1] : NULL;
    uint64_t ns = length_of(episode);

    // Such a thread is the culprit of the stalls that make its wait count as one.
    if (episode->cause.detail == DETAIL_UNDER_LOCK)
        return false;
    // A poll is followed once for each of its sockets.
    if (ns < LEAST_STALL_NS ||
        (latest && latest->stall.victim.thread_serial == episode->thread->serial &&
         latest->stall.victim.since_ns == (int64_t)episode->began_ns &&
         (latest->stall.culprit.thread_serial || !root)))
        return false;
    if (!episode->is_open)
        return ns > finder->floor_ns;

    struct open_tally *tally = tally_of(finder, key_of(episode, root ? root->serial : 0));
    if (tally->count >= SURE_VICTIMS && ns <= tally->longest_ns)
        return false;
    *tally = (struct open_tally){tally->count + 1, MAX(tally->longest_ns, ns)};
    return true;
}

void stall_finder_add(struct stall_finder *finder, const struct episode *episode,
                      struct stall stall)
{
    struct chain_link *victim = &stall.victim;
    bool has_culprit = stall.culprit.thread_serial;

    victim->since_ns = (int64_t)episode->began_ns;
    victim->ns = length_of(episode);
    victim->has_since = episode->began_ns != episode->thread->enrolled_ns;
    victim->open = stall.is_unfinished = episode->is_open;
    victim->cause.cgroup_id = episode->thread->cgroup_id;
    if (finder->found.count &&
        stall_goes_on_in(&finder->found.items[finder->found.count - 1].stall, &stall))
        stall_unref(&finder->found.items[--finder->found.count].stall);
    if (finder->found.count == TRIMMED_AT)
        trim(finder);
    stall_ref(&stall);
    VECTOR_PUSH(&finder->found,
                (struct found_stall){
                    stall, key_of(episode, has_culprit ? stall_root(&stall)->thread_serial : 0),
                    has_culprit ? window_ns(episode->window) : 0});
}

// The thread that had the CPU for most of the wait.
static void add_preemptor(struct stall *stall, const struct thread_table *table,
                          const struct resolved_wait *resolved)
{
    const struct resolved_peer *main = NULL;

    FOR_EACH (other, resolved ? resolved->peers : NULL, resolved->peer_count)
        if (other->peer.role == PEER_PREEMPTOR && other->share > (main ? main->share : 0))
            main = other;

    const struct tracked_thread *thread =
        main ? thread_table_find_thread(table, main->slot, main->generation) : NULL;
    if (!thread || !thread->tid || thread->serial == stall->victim.thread_serial ||
        stall->victim.cause.reason == REASON_THROTTLED)
        return;
    stall->culprit = link_of_thread(thread);
    stall->culprit.cause.kind = KIND_RUN;
    stall->victim.guessed = main->share < 0.5;
}

static void offer(struct stall_finder *finder, const struct thread_table *table,
                  struct episode episode)
{
    episode.began_ns = episode.window.from_ns;
    if (!stall_finder_wants(finder, &episode, NULL))
        return;

    struct stall stall = {.victim = link_of_thread(episode.thread)};
    stall.victim.cause = episode.cause;
    if (episode.cause.kind == KIND_QUEUED)
        add_preemptor(&stall, table, episode.ended);
    stall_finder_add(finder, &episode, stall);
}

static struct cause queued_cause(const struct cause *causes)
{
    struct cause cause = causes ? causes[KIND_QUEUED] : (struct cause){0};

    cause.kind = KIND_QUEUED;
    return cause;
}

// No chain begins at a wait for a CPU, or at one that was over before its stack came.
static void add_unfollowed(struct stall_finder *finder, const struct thread_table *table,
                           struct tracked_thread *thread, struct window interval)
{
    const struct thread_state *state = &thread->state;
    bool is_waiting = !thread->exited && state->phase != PHASE_RUNNING;
    struct wait_span open = time_split_open_wait(state, interval.to_ns);

    VECTOR_FOR_EACH (resolved, &thread->attribution.resolved_waits) {
        const struct wait_span *span = &resolved->wait.span;
        struct episode blocked = {thread, resolved->causes[KIND_BLOCKED],
                                  .window = {span->start_ns, span->woken_ns}};

        if (resolved->type != RESOLVED_ENDED || span->woken_ns >= interval.to_ns)
            continue;
        if (span->woken_ns <= interval.from_ns && episode_is_stall(&blocked))
            offer(finder, table, blocked);
        offer(finder, table,
              (struct episode){thread,
                               queued_cause(resolved->causes),
                               {span->woken_ns, MIN(span->end_ns, interval.to_ns)},
                               .ended = resolved,
                               .is_open = span->end_ns > interval.to_ns});
        is_waiting &= span->end_ns <= interval.to_ns;
    }
    if (is_waiting)
        offer(finder, table,
              (struct episode){thread,
                               queued_cause(attribution_open_causes(&thread->attribution, state)),
                               {open.woken_ns, open.end_ns},
                               .is_open = true});
}

// A thread that runs may have no stack yet.
static bool does_alike(const struct chain_link *a, const struct chain_link *b)
{
    return a->thread_serial == b->thread_serial && a->cause.kind == b->cause.kind &&
           (a->cause.kind == KIND_RUN || stack_equal(a->cause.stack, b->cause.stack));
}

// A refresh sees only its own part of a wait. Parts that agree add up and others cancel, so what
// took more than half of the wait is what remains.
static void take_over(struct found_stall *found, const struct found_stall *earlier)
{
    struct stall old = found->stall, *stall = &found->stall;
    const struct chain_link *runner = stall_root(&old);
    bool agrees = old.culprit.thread_serial == earlier->stall.culprit.thread_serial &&
                  does_alike(runner, stall_root(&earlier->stall));
    bool earlier_wins = earlier->explained_ns > found->explained_ns;

    if (agrees)
        found->explained_ns += earlier->explained_ns;
    else
        found->explained_ns = earlier_wins ? earlier->explained_ns - found->explained_ns
                                           : found->explained_ns - earlier->explained_ns;
    if (!earlier_wins)
        return;
    stall->culprit = earlier->stall.culprit;
    stall->root = earlier->stall.root;
    stall->victim.guessed = earlier->stall.victim.guessed;

    // Where a thread has run shows only when it ends the wait.
    struct chain_link *root = stall->root.thread_serial ? &stall->root : &stall->culprit;
    if (!root->cause.stack && root->thread_serial == runner->thread_serial &&
        root->cause.kind == runner->cause.kind)
        root->cause.stack = runner->cause.stack;
    stall_ref(stall);
    stall_unref(&old);
}

// False if the last interval has told of it to its end.
static bool continue_last(const struct stall_finder *finder, struct found_stall *found)
{
    VECTOR_FOR_EACH (earlier, &finder->last) {
        if (!stall_goes_on_in(&earlier->stall, &found->stall))
            continue;
        take_over(found, earlier);
        return earlier->stall.is_unfinished;
    }
    return true;
}

void stall_finder_finish(struct stall_finder *finder, const struct thread_table *table,
                         uint64_t session_start_ns, struct interval *interval)
{
    uint64_t cut_ns = session_start_ns + interval->start_ns + interval->elapsed_ns;

    VECTOR_FOR_EACH (thread, &table->active)
        if ((*thread)->segments.count)
            add_unfollowed(finder, table, *thread,
                           (struct window){cut_ns - interval->elapsed_ns, cut_ns});
    trim(finder);

    struct stall *stalls = ARENA_NEW(&interval->arena, struct stall, finder->found.count);
    VECTOR_FOR_EACH (found, &finder->found) {
        if (!continue_last(finder, found))
            continue;

        struct stall *stall = &stalls[interval->stall_count++];
        *stall = found->stall;
        stall->start_realtime_ns = interval->end_realtime_ns - (cut_ns - stall->victim.since_ns);
        stall->victim.since_ns -= (int64_t)session_start_ns;
    }
    interval->stalls = stalls;
    forget_last(finder);
    VECTOR_FOR_EACH (found, &finder->found) {
        stall_ref(&found->stall);
        VECTOR_PUSH(&finder->last, *found);
    }
}
