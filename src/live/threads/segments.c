// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/segments.h"

#include "live/threads/growth.h"

#include <string.h>

// A switch that raced with a change of the filter is not worth calling a count an estimate.
#define NEGLIGIBLE_UNCOUNTED_NS 20000

_Static_assert(LENGTH_BUCKETS == HISTOGRAM_BUCKETS, "the kernel and the model bucket alike");
_Static_assert(EVENT_LIST_MAX <= MAX_EVENTS, "every event has a place in the model");
_Static_assert(EVENT_LIST_MAX <= BPERF_MAX_EVENTS, "and in the kernel");

bool tracked_is_watched(const struct thread_table *thread_table,
                        const struct tracked_thread *thread)
{
    const struct watch *watch = &thread_table->watch;

    return thread->tid && (thread->marks & watch->required_marks) == watch->required_marks &&
           (!watch->by_uid || thread->uid == watch->uid) &&
           (!watch->cgroups.count ||
            cgroup_tree_is_below(&thread_table->cgroups, thread->cgroup_id, &watch->cgroups));
}

void tracked_identify(struct thread_table *thread_table, struct tracked_thread *thread,
                      const struct thread_identity *identity)
{
    struct tracked_process *process = thread->process;
    bool leads = identity->tid == identity->pid && thread->serial >= process->named_by;

    if (!thread->comm || strcmp(thread->comm->chars, identity->comm) != 0)
        text_assign(&thread->comm, text_intern_string(&thread_table->names, identity->comm));
    thread->tid = identity->tid;
    thread->own_tid = identity->own_tid;
    thread->uid = identity->uid;
    process->facts.ppid = identity->ppid;
    process->rss_stale = true;
    if (!leads && process->facts.comm)
        return;
    // A later thread leads only if it called exec, and then it has the new name.
    process->named_by = leads ? thread->serial : 0;
    process->facts.kernel = identity->kernel;
    text_assign(&process->facts.comm, thread->comm);

    process->facts.uid = identity->uid;
}

void usage_take_counts(struct usage *usage, const struct event_list *events,
                       const struct bperf_count *counts, struct bperf_count *reported,
                       uint64_t unread_ns)
{
    for (size_t i = 0; i < events->count; i++) {
        struct count *count = &usage->counts[i];

        if (events->events[i].origin != EVENT_FROM_PERF) {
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

static void add_segment(struct thread_table *thread_table, struct tracked_thread *thread,
                        const struct thread_state *state, const struct bperf_count *counts,
                        uint64_t time_ns, bool keep)
{
    struct segment segment = {.from_ns = thread->reported.until_ns, .cgroup_id = thread->cgroup_id};
    struct split added = split_advance(&thread->reported, state, time_ns);
    struct tallies *tallies = &thread->tallies;

    if (added.until_ns == segment.from_ns)
        return;
    segment.to_ns = added.until_ns;
    segment.usage.run_ns = added.run_ns;
    segment.usage.queued_ns = added.queued_ns;
    segment.usage.blocked_ns = added.blocked_ns;
    if (counts) {
        segment.usage.switches = take_growth(state->switches, &tallies->switches);
        segment.short_ns[KIND_BLOCKED] =
            take_growth(state->short_blocked_ns, &tallies->short_ns[KIND_BLOCKED]);
        segment.short_ns[KIND_QUEUED] =
            take_growth(state->short_queued_ns, &tallies->short_ns[KIND_QUEUED]);
        usage_take_counts(&segment.usage, thread_table->events, counts, thread->counts,
                          take_growth(state->unread_ns, &tallies->unread_ns));
    }
    if (keep)
        VECTOR_PUSH(&thread->segments, segment);
}

void tracked_advance(struct thread_table *thread_table, struct tracked_thread *thread,
                     const struct thread_state *state, const struct bperf_count *counts,
                     uint64_t time_ns)
{
    // Time from before the interval belongs to none. If that is all there is, so do the counts.
    if (thread->reported.until_ns < thread_table->interval_start_ns)
        add_segment(thread_table, thread, state,
                    time_ns <= thread_table->interval_start_ns ? counts : NULL,
                    MIN(time_ns, thread_table->interval_start_ns), false);
    thread->watched = tracked_is_watched(thread_table, thread);
    add_segment(thread_table, thread, state, counts, time_ns, thread->watched);
}

void tracked_apply_moves(struct thread_table *thread_table, struct tracked_thread *thread,
                         const struct thread_state *state, const struct bperf_count *counts,
                         uint64_t time_ns)
{
    if (!thread->cgroup_id)
        thread->cgroup_id = thread->recorded_cgroup_id = state->cgroup_id;
    VECTOR_FOR_EACH (move, &thread->moves) {
        uint64_t moved_ns = MAX(move->time_ns, state->since_ns);

        if (move->cgroup_id == thread->cgroup_id)
            continue;
        tracked_advance(thread_table, thread, state, counts, MIN(moved_ns, time_ns));
        thread->cgroup_id = move->cgroup_id;
    }
    VECTOR_FREE(&thread->moves);
    // The notices of a move were lost.
    if (state->cgroup_id != thread->recorded_cgroup_id)
        thread->cgroup_id = thread->recorded_cgroup_id = state->cgroup_id;
}

static void take_buckets(struct histogram *histogram, const struct record_lengths *now,
                         uint32_t *reported, uint64_t longest_at_cut_ns)
{
    for (int i = 0; i < LENGTH_BUCKETS; i++) {
        histogram->buckets[i] = now->buckets[i] - reported[i];
        if (histogram->buckets[i])
            histogram->longest_ns = MAX(longest_at_cut_ns, now->longest_ns);
        reported[i] = now->buckets[i];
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
        thread->lengths = NEW(struct length_counts);
    take_buckets(&latency.queued, &queued, thread->lengths->queued,
                 thread->state.longest_queued_ns);
    take_buckets(&latency.blocked, &blocked, thread->lengths->blocked,
                 thread->state.longest_blocked_ns);
    if (!latency.queued.longest_ns && !latency.blocked.longest_ns)
        return;
    if (!thread->latency)
        thread->latency = NEW(struct latency);
    latency_add(thread->latency, &latency);
}
