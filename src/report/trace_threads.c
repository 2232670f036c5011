// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/trace_threads.h"

#include "present/explain.h"
#include "present/stall_words.h"

#define SUMMED_WAITS 5

// A wait, or as much of it as lies in the intervals so far.
struct drawn_wait {
    uint64_t thread_serial;
    struct track track;
    uint64_t from_ns;
    uint64_t to_ns;
    struct cause cause;
    bool is_open;
    bool began_earlier;
    // These two are borrowed from the interval that is being written.
    const struct stall *stall;
    const struct kept_wait *woken; // if its waker is known
};

typedef VECTOR(struct drawn_wait) slice_list;

static void write_cause(struct trace_events *events, const struct cause *cause)
{
    struct json *json = &events->json;

    json_string(json, "kind", time_kind_name(cause->kind));
    json_string(json, "reason", reason_name(cause->reason));
    if (cause->object)
        json_text(json, "object", cause->object);
    if (cause->kind == KIND_BLOCKED && cause->reason)
        json_string(json, "verdict", verdict_name(cause_verdict(cause)));
    if (cause->estimated)
        json_bool(json, "estimated", true);
    trace_event_stack(events, cause->stack);
}

// From the wake-up to when the thread runs. An arrow needs a slice at each end, and Chromium needs
// the two to differ in time.
static void write_arrow(struct trace_events *events, const struct drawn_wait *slice)
{
    const struct peer *waker = &slice->woken->other;
    const struct track ends[] = {{waker->pid, waker->tid}, slice->track};

    trace_event_name(events, ends[0], waker->comm);
    events->last_id++;
    FOR_EACH (end, ends, ARRAY_LEN(ends)) {
        bool is_waker = end == ends;
        uint64_t at_ns = is_waker ? slice->to_ns : MAX(slice->woken->end_ns, slice->to_ns + 1);

        trace_event_open(events, 'X', "wakeup", is_waker ? "wakes" : "woken", *end, at_ns);
        json_number(&events->json, "dur", 0);
        json_open(&events->json, "args", '{');
        json_id(&events->json, "other_tid", ends[is_waker].tid);
        trace_event_stack(events, is_waker ? waker->stack : NULL);
        trace_event_close_args(events);
        trace_event_open(events, is_waker ? 's' : 'f', "wakeup", "wakeup", *end, at_ns);
        json_number(&events->json, "id", events->last_id);
        json_string(&events->json, "bp", "e");
        json_close(&events->json, '}');
    }
}

static void write_slice(struct trace_events *events, const struct drawn_wait *slice)
{
    const struct cause *cause = &slice->cause;
    struct json *json = &events->json;
    struct phrase name = {0}, culprit = {0};

    phrase_add(&name, "%s%s", reason_name(cause->reason) ?: time_kind_name(cause->kind),
               cause->object ? " " : "");
    phrase_add(&name, "%.100s", cause_object_name(cause));
    trace_event_open(events, 'X', time_kind_name(cause->kind), name.text, slice->track,
                     slice->from_ns);
    json_thousandths(json, "dur", slice->to_ns - slice->from_ns);
    json_open(json, "args", '{');
    write_cause(events, cause);
    if (slice->began_earlier)
        json_bool(json, "began_earlier", true);
    if (slice->is_open)
        json_bool(json, "ended_later", true);
    if (slice->woken)
        json_text(json, "woken_by", slice->woken->other.comm);
    if (slice->stall && explain_culprit(&culprit, slice->stall))
        json_string(json, "culprit", culprit.text);
    trace_event_close_args(events);
    if (slice->woken && slice->woken->other.pid)
        write_arrow(events, slice);
}

static void add_slice(slice_list *slices, const struct interval *interval, struct drawn_wait slice)
{
    slice.began_earlier = slice.from_ns < interval->start_ns || !slice.from_ns;
    slice.from_ns = MAX(slice.from_ns, interval->start_ns);
    slice.to_ns = MIN(slice.to_ns, interval->start_ns + interval->elapsed_ns);
    if (slice.from_ns < slice.to_ns)
        VECTOR_PUSH(slices, slice);
}

static int compare_slices(const void *a, const void *b)
{
    const struct drawn_wait *first = a, *second = b;

    return COMPARE(first->thread_serial, second->thread_serial)
               ?: COMPARE(first->from_ns, second->from_ns)
               ?: COMPARE(!first->stall, !second->stall);
}

// By thread and time. A stall may be among the kept waits too, and then comes first.
static slice_list list_slices(const struct interval *interval)
{
    slice_list slices = {0};

    FOR_EACH (stall, interval->stalls, interval->stall_count)
        add_slice(&slices, interval,
                  (struct drawn_wait){
                      stall->victim.thread_serial, .from_ns = MAX(stall->victim.since_ns, 0),
                      .to_ns = MAX(stall_end_ns(stall), 0), .cause = stall->victim.cause,
                      .is_open = stall->victim.open, .stall = stall});
    FOR_EACH (wait, interval->kept_waits, interval->kept_wait_count) {
        bool is_blocked = wait->cause.kind == KIND_BLOCKED;

        add_slice(&slices, interval,
                  (struct drawn_wait){
                      wait->thread_serial, .from_ns = wait->start_ns, .to_ns = wait->woken_ns,
                      .cause = is_blocked ? wait->cause : (struct cause){.kind = KIND_BLOCKED},
                      .woken = is_blocked && wait->other.comm ? wait : NULL});
        add_slice(&slices, interval,
                  (struct drawn_wait){
                      wait->thread_serial, .from_ns = wait->woken_ns, .to_ns = wait->end_ns,
                      .cause = is_blocked ? (struct cause){.kind = KIND_QUEUED} : wait->cause});
    }
    VECTOR_SORT(&slices, compare_slices);
    return slices;
}

static void drop_open(void *slice)
{
    cause_unref(&((struct drawn_wait *)slice)->cause);
    free(slice);
}

// One thread in one interval.
struct track_work {
    struct trace_events *events;
    struct track track;
    struct drawn_wait *earlier; // the wait that was open at its start, until that is dealt with
    struct drawn_wait *open;    // at its end
    uint64_t drawn_until_ns;
    uint64_t left_ns[KIND_QUEUED + 1];
};

static void flush_earlier(struct track_work *work)
{
    if (!work->earlier)
        return;
    write_slice(work->events, work->earlier);
    drop_open(work->earlier);
    work->earlier = NULL;
}

static void draw(struct track_work *work, struct drawn_wait slice)
{
    struct drawn_wait *earlier = work->earlier;
    uint64_t *left_ns =
        &work->left_ns[slice.cause.kind != KIND_BLOCKED ? KIND_QUEUED : KIND_BLOCKED];

    // The clocks of a wait and of the cut can differ by a moment, and the sums are what counts.
    slice.from_ns = MAX(slice.from_ns, slice.to_ns - MIN(*left_ns, slice.to_ns));
    if (slice.from_ns < work->drawn_until_ns || slice.from_ns == slice.to_ns)
        return;
    *left_ns -= slice.to_ns - slice.from_ns;
    work->drawn_until_ns = slice.to_ns;
    slice.track = work->track;
    if (earlier && slice.began_earlier && earlier->to_ns == slice.from_ns &&
        earlier->cause.kind == slice.cause.kind) {
        slice.from_ns = earlier->from_ns;
        slice.began_earlier = earlier->began_earlier;
        slice.cause = slice.cause.stack ? slice.cause : earlier->cause;
        work->earlier = NULL;
    } else {
        flush_earlier(work);
        earlier = NULL;
    }
    if (slice.is_open) {
        work->open = NEW(struct drawn_wait);
        *work->open = slice;
        work->open->stall = NULL;
        work->open->woken = NULL;
        cause_ref(&slice.cause);
    } else {
        write_slice(work->events, &slice);
    }
    if (earlier)
        drop_open(earlier);
}

static int compare_longest(const void *a, const void *b)
{
    const struct wait *first = *(const struct wait *const *)a,
                      *second = *(const struct wait *const *)b;

    return COMPARE(second->ns, first->ns) ?: COMPARE(first, second);
}

static void write_longest_waits(struct trace_events *events, const struct thread *thread)
{
    VECTOR(const struct wait *) waits = {0};

    FOR_EACH (wait, thread->waits, thread->wait_count)
        if (wait->cause.stack && wait->ns)
            VECTOR_PUSH(&waits, wait);
    VECTOR_SORT(&waits, compare_longest);
    json_open(&events->json, "whole_interval", '[');
    FOR_EACH (wait, waits.items, MIN(waits.count, SUMMED_WAITS)) {
        json_open(&events->json, NULL, '{');
        json_number(&events->json, "ns", (*wait)->ns);
        write_cause(events, &(*wait)->cause);
        json_close(&events->json, '}');
    }
    json_close(&events->json, ']');
    VECTOR_FREE(&waits);
}

// As wide as the interval and on a track of its own, since nothing says when it was.
static void write_summed(const struct track_work *work, const struct interval *interval,
                         const struct thread *thread)
{
    struct trace_events *events = work->events;
    struct phrase name = {0};

    if (!thread->usage->run_ns && !work->left_ns[KIND_BLOCKED] && !work->left_ns[KIND_QUEUED])
        return;
    phrase_add(&name, "%s %d: summed time", text_chars(thread->comm), thread->tid);
    trace_event_open_async(events, 'b', "summed", name.text, work->track, ++events->last_id,
                           interval->start_ns);
    json_number(&events->json, "run_ns", thread->usage->run_ns);
    json_number(&events->json, "queued_ns", work->left_ns[KIND_QUEUED]);
    json_number(&events->json, "blocked_ns", work->left_ns[KIND_BLOCKED]);
    write_longest_waits(events, thread);
    trace_event_close_args(events);
    trace_event_open_async(events, 'e', "summed", name.text, work->track, events->last_id,
                           interval->start_ns + interval->elapsed_ns);
    trace_event_close_args(events);
}

static void draw_thread(struct track_work *work, const struct interval *interval,
                        const struct thread *thread, const slice_list *slices)
{
    size_t end = COUNT_UP_TO(slices->items, slices->count, thread_serial, thread->serial);
    size_t at = COUNT_UP_TO(slices->items, end, thread_serial, thread->serial - 1);
    const struct wait *open = thread_open_wait(thread);

    for (; slices->items && at < end; at++) {
        struct drawn_wait slice = slices->items[at];

        if (slice.stall && at + 1 < end && slices->items[at + 1].from_ns == slice.from_ns)
            slice.woken = slices->items[++at].woken;
        draw(work, slice);
    }
    // When an open wait for a CPU began is known only of a stall.
    if (open && open->cause.kind == KIND_BLOCKED)
        draw(work,
             (struct drawn_wait){
                 thread->serial, .from_ns = MAX(thread->open_since_ns, interval->start_ns),
                 .to_ns = interval->start_ns + interval->elapsed_ns, .cause = open->cause,
                 .is_open = true, .began_earlier = thread->open_since_ns <= interval->start_ns});
    flush_earlier(work);
    write_summed(work, interval, thread);
}

void trace_threads_add(struct trace_threads *threads, struct trace_events *events,
                       const struct interval *interval)
{
    slice_list slices = list_slices(interval);
    struct table still_open = {0};

    FOR_EACH (process, interval->processes, interval->process_count) {
        FOR_EACH (thread, process->threads, process->thread_count) {
            struct track_work work = {events,
                                      {process->pid, thread->tid},
                                      table_get(&threads->open, thread->serial),
                                      .left_ns = {[KIND_BLOCKED] = thread->usage->blocked_ns,
                                                  [KIND_QUEUED] = thread->usage->queued_ns}};

            if (work.earlier)
                table_remove(&threads->open, thread->serial, work.earlier);
            if (thread->tid)
                trace_event_name(events, work.track, thread->name ?: thread->comm);
            draw_thread(&work, interval, thread, &slices);
            if (work.open)
                table_add(&still_open, thread->serial, work.open);
        }
    }
    // Those of threads that are no longer watched.
    trace_threads_finish(threads, events);
    threads->open = still_open;
    VECTOR_FREE(&slices);
}

void trace_threads_finish(struct trace_threads *threads, struct trace_events *events)
{
    const struct drawn_wait *slice;

    TABLE_FOR_EACH (slice, &threads->open)
        write_slice(events, slice);
    trace_threads_deinit(threads);
}

void trace_threads_deinit(struct trace_threads *threads)
{
    table_deinit_with(&threads->open, drop_open);
}
