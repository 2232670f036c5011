// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/chains/lock_holders.h"

#include <string.h>

#include "base/hash.h"

#define MAX_COMPARED 256 // releases within one wait, or threads of one process
// A thread that only waits for the GIL runs for less than this part of the time.
#define LEAST_BUSY_PART 20

struct lock_release {
    uint64_t lock;
    uint64_t time_ns;
    const struct resolved_peer *holder;
};

void lock_holders_deinit(struct lock_holders *holders)
{
    VECTOR_FREE(&holders->releases);
}

static uint64_t lock_of(const struct tracked_thread *thread, const struct cause *cause)
{
    return hash_mix(thread->process->facts.serial, text_hash(cause->object)) | 1;
}

static int compare_releases(const void *first, const void *second)
{
    const struct lock_release *a = first;
    const struct lock_release *b = second;

    return COMPARE(a->lock, b->lock) ?: COMPARE(a->time_ns, b->time_ns);
}

static void fill(struct lock_holders *holders, const struct thread_table *table)
{
    VECTOR_FOR_EACH (thread, &table->active) {
        VECTOR_FOR_EACH (resolved, &(*thread)->attribution.resolved_waits) {
            const struct cause *cause = &resolved->causes[KIND_BLOCKED];
            const struct resolved_peer *waker = episode_waker(&(struct episode){.ended = resolved});

            if (cause->reason == REASON_LOCK && waker)
                VECTOR_PUSH(&holders->releases,
                            (struct lock_release){lock_of(*thread, cause),
                                                  resolved->wait.span.woken_ns, waker});
        }
    }
    VECTOR_SORT(&holders->releases, compare_releases);
    holders->is_filled = true;
}

struct hold {
    struct tracked_thread *holder;
    struct window window;
    const struct stack *released_at; // NULL if it is still held
};

static void keep_longer(struct hold *longest, struct hold hold, const struct episode *waiter)
{
    hold.window = window_overlap(hold.window, waiter->window);
    if (hold.holder != waiter->thread && window_ns(hold.window) > window_ns(longest->window))
        *longest = hold;
}

// A wait that only timed out goes on in the open one, if that is for the same lock.
static struct tracked_thread *present_holder(const struct episode *waiter)
{
    const struct tracked_thread *thread = waiter->thread;
    const struct cause *open = attribution_open_cause(&thread->attribution, &thread->state);
    bool goes_on = thread->lock_wait.is_polled && !episode_waker(waiter) && open &&
                   text_equal(open->object, waiter->cause.object);

    FOR_EACH (other,
              waiter->ended && waiter->ended->sampled_owner ? thread->process->threads.items : NULL,
              thread->process->threads.count)
        if ((*other)->own_tid == waiter->ended->sampled_owner && !(*other)->exited)
            return *other;
    return waiter->is_open || goes_on ? thread->lock_wait.holder : NULL;
}

static struct hold find_longest_hold(const struct lock_holders *holders,
                                     const struct thread_table *table, const struct episode *waiter)
{
    uint64_t lock = lock_of(waiter->thread, &waiter->cause);
    const struct lock_release *releases = holders->releases.items;
    size_t end = COUNT_UP_TO(releases, holders->releases.count, lock, lock);
    size_t at = COUNT_UP_TO(releases, end, lock, lock - 1);
    uint64_t from_ns = waiter->window.from_ns;
    struct hold longest = {0};

    if (at < end)
        at += COUNT_UP_TO(releases + at, end - at, time_ns, from_ns);
    for (size_t first = at; at < end && from_ns < waiter->window.to_ns; at++) {
        const struct resolved_peer *holder = releases[at].holder;

        if (at - first == MAX_COMPARED)
            return longest;
        keep_longer(&longest,
                    (struct hold){thread_table_find_thread(table, holder->slot, holder->generation),
                                  {from_ns, releases[at].time_ns},
                                  holder->peer.stack},
                    waiter);
        from_ns = releases[at].time_ns;
    }
    keep_longer(&longest,
                (struct hold){.holder = present_holder(waiter), .window = {from_ns, UINT64_MAX}},
                waiter);
    return longest;
}

// A thread that runs has no stack, but its last wait for the GIL shows where it went on from.
static const struct stack *where_it_took_gil(const struct tracked_thread *thread)
{
    const struct stack *stack = NULL;

    VECTOR_FOR_EACH (resolved, &thread->attribution.resolved_waits) {
        const struct cause *cause = &resolved->causes[KIND_BLOCKED];

        if (resolved->type == RESOLVED_ENDED && stack_managed_depth(cause->stack) &&
            !strcmp(text_chars(cause->object), CPYTHON_GIL))
            stack = cause->stack;
    }
    return stack;
}

// The GIL's waiters time out every few milliseconds, so few of their waits are open at a refresh.
static struct hold find_sleeper_with_gil(const struct episode *waiter)
{
    const struct tracked_process *process = waiter->thread->process;
    struct hold hold = {0};

    FOR_EACH (thread, process->threads.items, MIN(process->threads.count, MAX_COMPARED))
        if (tracked_sleeps_with_gil(*thread))
            keep_longer(&hold,
                        (struct hold){*thread, .window = {(*thread)->state.since_ns, UINT64_MAX}},
                        waiter);
    return hold;
}

// Native code that never lets the GIL go wakes nobody.
static struct other_side guess_gil_holder(struct episodes *episodes, const struct episode *waiter)
{
    const struct tracked_process *process = waiter->thread->process;
    struct tracked_thread *busiest = NULL;

    FOR_EACH (thread, process->threads.items, MIN(process->threads.count, MAX_COMPARED))
        if (*thread != waiter->thread && (*thread)->busy_ns > (busiest ? busiest->busy_ns : 0))
            busiest = *thread;
    if (!busiest || busiest->busy_ns < MAX(window_ns(waiter->window) / 2,
                                           window_ns(episodes->interval) / LEAST_BUSY_PART))
        return (struct other_side){0};

    struct other_side side = {episodes_running(episodes, busiest, waiter->window), .guessed = true};
    side.episode.cause.stack = side.episode.cause.stack ?: where_it_took_gil(busiest);
    return side;
}

struct other_side lock_holders_find(struct lock_holders *holders, struct episodes *episodes,
                                    const struct episode *waiter)
{
    if (!holders->is_filled)
        fill(holders, episodes->table);

    struct hold hold = find_longest_hold(holders, episodes->table, waiter);
    bool is_gil = !strcmp(text_chars(waiter->cause.object), CPYTHON_GIL);

    if (!hold.holder && is_gil)
        hold = find_sleeper_with_gil(waiter);
    if (!hold.holder)
        return is_gil ? guess_gil_holder(episodes, waiter) : (struct other_side){0};

    struct other_side side = {
        .episode = episodes_dominant(episodes, hold.holder, hold.window),
        .is_sole = waiter->is_open && !hold.released_at && !waiter->thread->lock_wait.timed,
    };
    // A release that had no stack makes the next holder's time look longer. The GIL's waiters time
    // out every few milliseconds, and that hides many.
    if (side.episode.cause.reason == REASON_LOCK &&
        text_equal(side.episode.cause.object, waiter->cause.object) && !side.is_sole)
        side.episode = (struct episode){.thread = hold.holder,
                                        .cause.kind = is_gil ? KIND_RUN : KIND_BLOCKED,
                                        .window = hold.window};
    if (!side.episode.cause.stack)
        side.episode.cause.stack = hold.released_at
                                       ?: is_gil ? where_it_took_gil(hold.holder)
                                                 : NULL;
    return side;
}
