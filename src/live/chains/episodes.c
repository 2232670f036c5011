// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/chains/episodes.h"

#include "base/clock.h"

// Of one window's episodes, and of the different causes among them.
#define MAX_COMPARED 256
#define MAX_CAUSES 8
// What takes less than this part of a window does not explain it.
#define LEAST_PART 5
// Of the open waits that are asked for in one round.
#define MAX_WANTED 512
// How long a thread's routine waits get more stacks after a chain has needed one.
#define FOLLOW_NS (10 * NS_PER_S)

void episodes_deinit(struct episodes *episodes)
{
    table_deinit(&episodes->lists);
    arena_deinit(&episodes->arena);
}

static bool is_blocked_at_cut(const struct episodes *episodes, const struct tracked_thread *thread)
{
    const struct thread_state *state = &thread->state;

    return !thread->exited && state->phase == PHASE_BLOCKED &&
           (!state->woken_ns || state->woken_ns >= episodes->interval.to_ns);
}

static void add(const struct episodes *episodes, struct episode_list *list, struct episode episode)
{
    episode.window = window_overlap(episode.window, episodes->interval);
    episode.weight_ns = episode.weight_ns ?: window_ns(episode.window);
    if (episode.began_ns == episode.thread->enrolled_ns)
        episode.began_ns = episode.thread->last_ran_ns ?: episode.began_ns;
    if (window_ns(episode.window))
        list->items[list->count++] = episode;
}

static void add_ended(const struct episodes *episodes, struct episode_list *list,
                      struct tracked_thread *thread, struct resolved_wait *resolved)
{
    const struct booked_wait *wait = &resolved->wait;
    const struct wait_span *span = &wait->span;
    bool is_sample = wait->booking & BOOKED_BLOCKED_SAMPLE;

    if (wait->booking & BOOKED_AFTER_SLEEP)
        add(episodes, list,
            (struct episode){
                .thread = thread,
                .cause = resolved->causes[KIND_BLOCKED],
                .window = {span->start_ns, span->woken_ns},
                .began_ns = span->start_ns,
                .weight_ns = is_sample ? wait->quantum_ns : 0,
                .leads = resolved->leads,
                .ended = resolved,
                .is_open =
                    span->start_ns == thread->state.since_ns && is_blocked_at_cut(episodes, thread),
            });
    if (!(wait->booking & BOOKED_QUEUED_SHORT))
        add(episodes, list,
            (struct episode){.thread = thread,
                             .cause = resolved->causes[KIND_QUEUED],
                             .window = {span->woken_ns, span->end_ns},
                             .began_ns = span->woken_ns,
                             .ended = resolved});
}

static void add_open(const struct episodes *episodes, struct episode_list *list,
                     struct tracked_thread *thread)
{
    const struct cause *cause = attribution_open_cause(&thread->attribution, &thread->state);
    const struct open_wait *noted = table_get(&episodes->open_waits->by_serial, thread->serial);
    uint64_t since_ns = thread->state.since_ns;

    if (cause && is_blocked_at_cut(episodes, thread))
        add(episodes, list,
            (struct episode){
                .thread = thread,
                .cause = *cause,
                .window = {since_ns, episodes->interval.to_ns},
                .began_ns = since_ns,
                .leads = noted && noted->start_ns == since_ns ? noted->leads : NULL,
                .is_open = true,
            });
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct episode *)a)->window.from_ns,
                   ((const struct episode *)b)->window.from_ns);
}

// Once in a refresh.
static void ask_for_open_wait(struct episodes *episodes, struct tracked_thread *thread)
{
    uint64_t cut_ns = episodes->interval.to_ns;

    if (thread->asked_at_ns == cut_ns || episodes->wanted->targets.count >= MAX_WANTED)
        return;
    thread->asked_at_ns = cut_ns;
    VECTOR_PUSH(&episodes->wanted->targets,
                (struct wanted_stack){{thread->slot, thread->tid}, thread->state.since_ns});
}

static void follow_routines(const struct episodes *episodes, struct tracked_thread *thread)
{
    thread->attribution.routines->followed_until_ns = episodes->interval.to_ns + FOLLOW_NS;
}

struct episode_list episodes_of(struct episodes *episodes, struct tracked_thread *thread)
{
    struct episode_list *list = table_get(&episodes->lists, thread->serial);
    bool has_open = false;

    if (list)
        return *list;
    list = ARENA_NEW(&episodes->arena, struct episode_list, 1);
    list->items = ARENA_NEW(&episodes->arena, struct episode,
                            2 * thread->attribution.resolved_waits.count + 1);
    table_add(&episodes->lists, thread->serial, list);
    VECTOR_FOR_EACH (resolved, &thread->attribution.resolved_waits)
        if (resolved->type == RESOLVED_ENDED)
            add_ended(episodes, list, thread, resolved);
    FOR_EACH (episode, list->items, list->count)
        has_open |= episode->is_open;
    if (!has_open)
        add_open(episodes, list, thread);
    mem_sort(list->items, list->count, sizeof(struct episode), compare_starts);

    thread->followed_ns = episodes->interval.to_ns;
    if (!thread->watched && !thread->exited && thread->tid && !list->count)
        ask_for_open_wait(episodes, thread);
    if (routines_assume(thread->attribution.routines, &thread->state, episodes->interval.to_ns)) {
        follow_routines(episodes, thread);
        ask_for_open_wait(episodes, thread);
    }
    return *list;
}

const struct episode *episodes_open(struct episodes *episodes, struct tracked_thread *thread)
{
    struct episode_list list = episodes_of(episodes, thread);

    return list.count && list.items[list.count - 1].is_open ? &list.items[list.count - 1] : NULL;
}

const struct resolved_peer *episode_waker(const struct episode *episode)
{
    const struct resolved_wait *ended = episode->ended;

    FOR_EACH (other, ended ? ended->peers : NULL, ended->peer_count)
        if (other->peer.role == PEER_WAKER && !other->is_interrupt)
            return other;
    return NULL;
}

// Those that may overlap the window.
static struct episode_list episodes_within(struct episode_list list, struct window window)
{
    size_t first = COUNT_UP_TO(list.items, list.count, window.from_ns, window.from_ns);
    size_t end = COUNT_UP_TO(list.items, list.count, window.from_ns, window.to_ns);

    first -= first > 0;
    return (struct episode_list){list.items + first, MIN(end - first, MAX_COMPARED)};
}

// What is known of the routine waits without a stack that a thread had in a window.
struct routine_share {
    const struct routine *routine; // that took most of it
    uint64_t seen_ns;
    uint64_t likely_ns; // beside that
};

// A sighting tells of the time since the thread's last routine wait. The rest of unexplained_ns
// can only be split as the whole interval is.
static struct routine_share find_routine_share(const struct tracked_thread *thread,
                                               struct window window, uint64_t unexplained_ns)
{
    const struct routines *routines = thread->attribution.routines;
    struct routine_share share = {0};
    uint64_t known_ns = 0;

    if (!routines || !routines->blocked_ns)
        return share;
    VECTOR_FOR_EACH (sighting, &routines->sightings) {
        const struct routine_wait *wait = &sighting->wait;
        struct window slept = {wait->start_ns, wait->start_ns + wait->length_ns};
        uint64_t ns =
            window_ns(window_overlap((struct window){wait->start_ns, sighting->seen_ns}, window));

        if (ns <= known_ns)
            continue;
        known_ns = ns;
        share.seen_ns = MIN(window_ns(window_overlap(slept, window)), unexplained_ns);
        share.routine = wait->routine ? &routines->known.items[wait->routine - 1] : NULL;
    }
    share.likely_ns =
        (uint64_t)((double)MIN(window_ns(window) - known_ns, unexplained_ns - share.seen_ns) *
                   (double)routines->blocked_ns / (double)(routines->blocked_ns + thread->busy_ns));
    VECTOR_FOR_EACH (routine, &routines->known)
        if (!share.routine ||
            (share.likely_ns > share.seen_ns && routine->weight > share.routine->weight))
            share.routine = routine;
    return share;
}

bool episodes_never_blocked(struct episodes *episodes, struct tracked_thread *thread,
                            struct window window)
{
    struct episode_list list = episodes_within(episodes_of(episodes, thread), window);

    // Its wait for the request ends a moment after the client's has begun.
    window.from_ns += window_ns(window) / LEAST_PART;
    FOR_EACH (episode, list.items, list.count)
        if (episode->cause.kind == KIND_BLOCKED &&
            window_ns(window_overlap(episode->window, window)))
            return false;

    struct routine_share share = find_routine_share(thread, window, window_ns(window));
    return thread->watched && thread->busy_ns >= window_ns(window) && !share.seen_ns &&
           !share.likely_ns;
}

struct episode episodes_running(struct episodes *episodes, struct tracked_thread *thread,
                                struct window window)
{
    const struct sample_list *samples = &thread->attribution.samples;
    struct episode running = {
        .thread = thread,
        .cause.kind = KIND_RUN,
        .window = window,
        .began_ns = window.from_ns,
        .is_open = !thread->exited && window.to_ns == episodes->interval.to_ns,
    };

    if (samples->count) {
        size_t before = COUNT_UP_TO(samples->items, samples->count, time_ns, window.to_ns);

        running.cause.stack = samples->items[before - (before > 0)].stack;
        return running;
    }
    // Where it was preempted is as good as a sample.
    struct episode_list list = episodes_within(episodes_of(episodes, thread), window);
    FOR_EACH (episode, list.items, list.count)
        if (episode->cause.reason == REASON_PREEMPTED)
            running.cause.stack = episode->cause.stack;
    return running;
}

struct cause_share {
    const struct episode *longest;
    uint64_t longest_ns;
    uint64_t ns;
};

// Returns the time that all of the waits took.
static uint64_t find_largest_share(struct episode_list list, struct window window,
                                   struct cause_share *largest)
{
    struct cause_share shares[MAX_CAUSES];
    size_t count = 0;
    uint64_t all_ns = 0;

    FOR_EACH (episode, list.items, list.count) {
        uint64_t ns = window_ns(window_overlap(episode->window, window));
        struct cause_share *share = shares;

        if (ns && episode->weight_ns > window_ns(episode->window) &&
            !(episode->ended && episode->ended->wait.routine))
            ns = MIN(episode->weight_ns, window_ns(window) / 2 + ns / 2);
        all_ns += ns;
        while (share < shares + count &&
               (share->longest->cause.reason != episode->cause.reason ||
                !stack_equal(share->longest->cause.stack, episode->cause.stack)))
            share++;
        if (!ns || share == shares + MAX_CAUSES)
            continue;
        if (share == shares + count)
            shares[count++] = (struct cause_share){0};
        share->ns += ns;
        if (ns >= share->longest_ns) {
            share->longest = episode;
            share->longest_ns = ns;
        }
        if (share->ns >= largest->ns)
            *largest = *share;
    }
    return all_ns;
}

static struct episode stand_in(struct episodes *episodes, struct episode unknown)
{
    const struct open_wait *seen =
        table_get(&episodes->open_waits->by_serial, unknown.thread->serial);

    // Its wait for the next request says nothing of what it did about the last.
    if (!seen ||
        (cause_verdict(&seen->cause) == VERDICT_IDLE && seen->cause.reason != REASON_SLEEP))
        return unknown;
    unknown.cause = seen->cause;
    unknown.leads = seen->leads;
    unknown.is_stand_in = true;
    return unknown;
}

// A wait of this interval at the same place has its own waker and times, so the chain can go on.
static struct episode routine_episode(struct episodes *episodes, struct routine_share share,
                                      struct episode unknown)
{
    const struct routine *routine = share.routine;
    const struct cause *cause = &routine->sample.causes[KIND_BLOCKED];
    struct episode_list list = episodes_of(episodes, unknown.thread);
    bool is_seen = share.seen_ns >= share.likely_ns;
    bool is_root = cause->reason == REASON_SLEEP;

    if (!is_root || !is_seen)
        follow_routines(episodes, unknown.thread);
    // A short window may lie between two waits, and one for work says nothing of the work.
    if (!is_seen && (window_ns(unknown.window) < routine->usual_us * NS_PER_US ||
                     (cause_verdict(cause) == VERDICT_IDLE && !is_root)))
        return unknown;
    unknown.cause = *cause;
    unknown.leads = routine->sample.leads;
    FOR_EACH (episode, list.items, is_root ? 0 : list.count)
        if (episode->cause.kind == KIND_BLOCKED && episode->ended &&
            routine_has_wait(unknown.thread->attribution.routines, routine, episode->ended) &&
            episode_waker(episode))
            unknown = *episode;
    unknown.is_stand_in = !is_seen || !is_root || routine->doubt;
    return unknown;
}

struct episode episodes_dominant(struct episodes *episodes, struct tracked_thread *thread,
                                 struct window window)
{
    window.from_ns = MAX(window.from_ns, MIN(thread->enrolled_ns, window.to_ns));

    struct episode_list list = episodes_within(episodes_of(episodes, thread), window);
    struct episode unknown = {.thread = thread, .window = window, .began_ns = window.from_ns};
    struct cause_share largest = {0};

    if (list.items && list.count == MAX_COMPARED)
        window.to_ns = MIN(window.to_ns, list.items[list.count - 1].window.to_ns);

    uint64_t whole_ns = window_ns(window);
    uint64_t waited_ns = find_largest_share(list, window, &largest);
    uint64_t rest_ns = whole_ns - MIN(waited_ns, whole_ns);
    // Without the stacks of its waits, only its share of the interval tells whether it ran then.
    bool may_have_run = thread->watched || thread->busy_ns >= window_ns(episodes->interval) / 3;
    struct routine_share share = find_routine_share(thread, window, rest_ns);
    uint64_t routine_ns = share.seen_ns + share.likely_ns;
    uint64_t run_ns = may_have_run ? MIN(rest_ns - routine_ns, thread->busy_ns) : 0;

    if (share.routine && routine_ns > MAX(run_ns, largest.ns) &&
        routine_ns >= whole_ns / LEAST_PART)
        return routine_episode(episodes, share, unknown);
    if (run_ns > largest.ns && run_ns >= whole_ns / LEAST_PART)
        return episodes_running(episodes, thread, unknown.window);
    if (!largest.longest || largest.ns < whole_ns / LEAST_PART)
        return thread->watched ? unknown : stand_in(episodes, unknown);

    struct episode dominant = *largest.longest;
    dominant.window = window_overlap(dominant.window, window);
    return dominant;
}
