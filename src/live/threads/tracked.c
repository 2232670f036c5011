// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/tracked.h"

#include "live/threads/growth.h"

// A switch that races with a change of filter leaves a little time uncounted. Up to this much does
// not mark a count as scaled.
#define NEGLIGIBLE_UNCOUNTED_NS 20000

_Static_assert(LENGTH_BUCKETS == HISTOGRAM_BUCKETS, "the kernel and the model bucket alike");
_Static_assert(EVENT_LIST_MAX <= MAX_EVENTS, "every event has a place in the model");
_Static_assert(EVENT_LIST_MAX <= BPERF_MAX_EVENTS, "and in the kernel");

bool tracked_is_watched(const struct tracked_scope *scope, const struct tracked_thread *thread)
{
    const struct tracked_filter *filter = &scope->filter;

    return thread->tid && (thread->marks & filter->required_marks) == filter->required_marks &&
           (!filter->by_uid || thread->uid == filter->uid) &&
           (!filter->cgroups.count ||
            cgroup_tree_is_below(&scope->cgroups, thread->cgroup_id, &filter->cgroups));
}

void tracked_take_counts(struct usage *usage, const struct event_list *events,
                         const struct bperf_count *counts, struct bperf_count *reported,
                         uint64_t unread_ns)
{
    for (size_t i = 0; i < events->count; i++) {
        struct count *count = &usage->counts[i];

        if (!event_is_charged(&events->events[i])) {
            count->raw =
                events->events[i].origin == EVENT_FROM_SWITCHES ? usage->switches : usage->run_ns;
            continue;
        }

        uint64_t uncounted_ns = counts->uncounted_ns - reported->uncounted_ns + unread_ns;
        count->raw = counts->value - reported->value;
        if (uncounted_ns > MIN(NEGLIGIBLE_UNCOUNTED_NS, usage->run_ns / 100))
            // The counters' clock and ours differ a little, which must not hide "never counted".
            count->uncounted_ns = !count->raw && uncounted_ns >= usage->run_ns / 10 * 9
                                      ? usage->run_ns
                                      : MIN(uncounted_ns, usage->run_ns);
        *reported++ = *counts++;
    }
}

static void add_segment(const struct tracked_scope *scope, struct tracked_thread *thread,
                        const struct thread_state *state, const struct bperf_count *counts,
                        uint64_t time_ns, bool keep)
{
    struct time_segment segment = {.from_ns = thread->reported.until_ns,
                                   .cgroup_id = thread->cgroup_id};
    struct time_split added = time_split_advance(&thread->reported, state, time_ns);
    struct reported_totals *totals = &thread->totals;

    if (added.until_ns == segment.from_ns)
        return;
    if (segment.from_ns >= scope->interval_start_ns)
        thread->busy_ns += added.run_ns + added.queued_ns;
    segment.to_ns = added.until_ns;
    segment.usage.run_ns = added.run_ns;
    segment.usage.queued_ns = added.queued_ns;
    segment.usage.blocked_ns = added.blocked_ns;
    if (counts) {
        segment.usage.switches = growth_take(state->switches, &totals->switches);
        segment.short_ns[KIND_BLOCKED] =
            growth_take(state->short_blocked_ns, &totals->short_ns[KIND_BLOCKED]);
        segment.short_ns[KIND_QUEUED] =
            growth_take(state->short_queued_ns, &totals->short_ns[KIND_QUEUED]);
        segment.routine_ns[KIND_BLOCKED] =
            growth_take(state->routine_blocked_ns, &totals->routine_ns[KIND_BLOCKED]);
        segment.routine_ns[KIND_QUEUED] =
            growth_take(state->routine_queued_ns, &totals->routine_ns[KIND_QUEUED]);
        if (thread->attribution.routines) {
            thread->attribution.routines->blocked_ns += segment.routine_ns[KIND_BLOCKED];
            thread->attribution.routines->queued_ns += added.queued_ns;
        }
        tracked_take_counts(&segment.usage, scope->events, counts, thread->counts,
                            growth_take(state->unread_ns, &totals->unread_ns));
    }
    if (keep)
        VECTOR_PUSH(&thread->segments, segment);
}

void tracked_advance(const struct tracked_scope *scope, struct tracked_thread *thread,
                     const struct thread_state *state, const struct bperf_count *counts,
                     uint64_t time_ns)
{
    // Time before the interval's start is dropped, and so are the counts if all the time is.
    if (thread->reported.until_ns < scope->interval_start_ns)
        add_segment(scope, thread, state, time_ns <= scope->interval_start_ns ? counts : NULL,
                    MIN(time_ns, scope->interval_start_ns), false);
    thread->watched = tracked_is_watched(scope, thread);
    add_segment(scope, thread, state, counts, time_ns, thread->watched);
}

void tracked_apply_moves(const struct tracked_scope *scope, struct tracked_thread *thread,
                         const struct thread_state *state, const struct bperf_count *counts,
                         uint64_t time_ns)
{
    if (!thread->cgroup_id)
        thread->cgroup_id = thread->recorded_cgroup_id = state->cgroup_id;
    VECTOR_FOR_EACH (move, &thread->moves) {
        uint64_t moved_ns = MAX(move->time_ns, state->since_ns);

        if (move->cgroup_id == thread->cgroup_id)
            continue;
        tracked_advance(scope, thread, state, counts, MIN(moved_ns, time_ns));
        thread->cgroup_id = move->cgroup_id;
    }
    VECTOR_FREE(&thread->moves);
    // The record names a group that no notice announced, so the notices of a move were lost.
    if (state->cgroup_id != thread->recorded_cgroup_id)
        thread->cgroup_id = thread->recorded_cgroup_id = state->cgroup_id;
}

void tracked_note_wrap(struct tracked_thread *thread, uint32_t index)
{
    if (!thread->lengths)
        thread->lengths = NEW(struct reported_lengths);
    if (index < ARRAY_LEN(thread->lengths->counts))
        thread->lengths->counts[index].wraps++;
}

static void take_buckets(struct histogram *histogram, const struct record_lengths *now,
                         struct reported_count *reported, uint64_t longest_at_cut_ns)
{
    for (int i = 0; i < LENGTH_BUCKETS; i++, reported++) {
        // A count that has fallen has wrapped, even if the notice has yet to come.
        int wraps = MAX(reported->wraps, now->buckets[i] < reported->low);

        histogram->buckets[i] = ((uint64_t)wraps << 16) + now->buckets[i] - reported->low;
        if (histogram->buckets[i])
            histogram->longest_ns = MAX(longest_at_cut_ns, now->longest_ns);
        *reported = (struct reported_count){now->buckets[i], (int16_t)(reported->wraps - wraps)};
    }
}

// The buckets are read a moment after the cut, so a wait that ends in that moment is counted now.
// The longest then comes from the live record, to match.
void tracked_take_lengths(struct tracked_thread *thread, struct record_source *records)
{
    struct latency latency = {0};
    struct record_lengths queued;
    struct record_lengths blocked;

    records->ops->read_lengths(records, thread->slot, &queued, &blocked);
    if (!thread->lengths && !queued.longest_ns && !thread->state.longest_queued_ns)
        return;
    if (!thread->lengths)
        thread->lengths = NEW(struct reported_lengths);
    take_buckets(&latency.queued, &queued, thread->lengths->counts,
                 thread->state.longest_queued_ns);
    take_buckets(&latency.blocked, &blocked, thread->lengths->counts + LENGTH_BUCKETS,
                 thread->state.longest_blocked_ns);
    if (!latency.queued.longest_ns && !latency.blocked.longest_ns)
        return;
    if (!thread->latency)
        thread->latency = NEW(struct latency);
    latency_add(thread->latency, &latency);
}
