// SPDX-License-Identifier: GPL-2.0-or-later
// The three-way split of a thread's time.
#pragma once

#include "bpf/bperf.h"
#include "bpf/choice.h"
#include "bpf/exits.h"
#include "bpf/threads.h"
#include "bpf/throttle.h"

#define DEATHS_PER_NOTICE 256
// How long before a switch-out its own wake-up can have begun.
#define EARLY_WAKING_NS 1000000

// One event, as all of its steps see it.
struct event_time {
    union stamp stamp;
    __u64 now;
};

static __always_inline struct event_time event_time_now(void)
{
    struct event_time moment;

    // In this order, an event that sees a cut is later than the cut.
    moment.stamp.both = READ_ONCE(control.stamp.both);
    moment.now = bpf_ktime_get_ns();
    return moment;
}

static __always_inline void record_begin(struct thread_record *record, __u32 slot,
                                         struct task_struct *task, struct event_time moment)
{
    change_begin(&record->sequence);
    if (RARELY(record->stamp.both != moment.stamp.both))
        catch_up(record, slot, task, moment.stamp.both, moment.now);
}

// Adds the time since the last event to the totals, and returns it as a wait.
static __always_inline struct wait_span settle(struct thread_record *record, __u64 now)
{
    struct thread_state *state = &record->state;
    struct wait_span span = {state->since_ns, state->since_ns, now};

    if (RARELY(span.end_ns < span.start_ns))
        span.end_ns = span.start_ns;
    state->since_ns = span.end_ns;
    if (state->phase == PHASE_RUNNING) {
        state->run_ns += span.end_ns - span.start_ns;
        return span;
    }
    if (state->phase == PHASE_BLOCKED) {
        __u64 woken_ns = woken_ns_of(record);

        if (!woken_ns || woken_ns > span.end_ns)
            span.woken_ns = span.end_ns;
        else if (woken_ns > span.start_ns)
            span.woken_ns = woken_ns;
    }
    state->blocked_ns += span.woken_ns - span.start_ns;
    state->queued_ns += span.end_ns - span.woken_ns;
    return span;
}

static __always_inline void begin_running(struct thread_record *record)
{
    record->state.phase = PHASE_RUNNING;
    record->state.routine = 0;
    record->stale_waking_ns = READ_ONCE(record->waking_ns);
}

// Brings the totals and counters of the thread that is on this CPU up to now.
static __always_inline void charge_running(struct cpu_record *cpu, struct thread_record *record,
                                           __u32 slot, __u64 now)
{
    // Its switch-in was missed.
    if (RARELY(record->state.phase != PHASE_RUNNING)) {
        atomic_add(&cpu->stats.lost_events, record->watched);
        settle(record, cpu->state.since_ns);
        begin_running(record);
    }

    struct wait_span span = settle(record, now);
    if (!cpu->state.watching)
        record->state.unread_ns += span.end_ns - span.start_ns;
    else if (event_count)
        bperf_charge(slot, now);
}

// sched_waking can fire for a thread that then never sleeps, and also just before the switch-out
// of the sleep that it ends. In the second case the waker still holds pi_lock, or has set WAKING.
static __always_inline void sort_out_waking(struct thread_record *record, struct task_struct *task,
                                            __u64 now)
{
    __u64 woken_ns = woken_ns_of(record);

    if (USUALLY(!woken_ns || woken_ns >= now))
        return;
    if (now - woken_ns > EARLY_WAKING_NS ||
        (!pi_lock_is_held(task) &&
         state_of(task) & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT)))
        record->stale_waking_ns = woken_ns;
}

static __always_inline void mark_dead(struct cpu_record *cpu, struct thread_record *record,
                                      __u64 now)
{
    __u64 key = record->task;

    record->state.phase = PHASE_DEAD;

    int status = (int)bpf_map_delete_elem(&slot_by_task, &key);
    if (status && status != -ENOENT)
        atomic_add(&cpu->stats.lost_events, 1);
    if (++cpu->stats.deaths % DEATHS_PER_NOTICE)
        return;

    struct notice *notice = notice_begin(NOTICE_DEATHS, now);
    if (notice)
        bpf_ringbuf_submit(notice, BPF_RB_FORCE_WAKEUP);
}

// The task on this CPU is not the one that was switched in: the kernel skipped the hook. The old
// one must not go on as running, so its last slice, as the scheduler measured it, dates the switch.
static __noinline void make_up_for_missed_switch(struct cpu_record *cpu, struct task_struct *task,
                                                 __u32 cuts, __u64 now)
{
    struct thread_record *record = element(&threads, cpu->current_slot);
    __u64 switched_ns = cpu->current_task ? cpu->state.since_ns : now;

    if (record && record->task == cpu->current_task && record->state.phase == PHASE_RUNNING &&
        record->state.since_ns == cpu->state.since_ns) {
        struct task_struct *old = (void *)record->task;
        __u32 old_state = probed_state_of(old);
        __u64 slice_ns =
            BPF_CORE_READ(old, se.sum_exec_runtime) - BPF_CORE_READ(old, se.prev_sum_exec_runtime);

        if (slice_ns > now - switched_ns)
            slice_ns = now - switched_ns;
        switched_ns += slice_ns;
        atomic_add(&cpu->stats.lost_events, record->watched);
        change_begin(&record->sequence);
        if (record->stamp.cuts != cuts) {
            save_for_cut(record, cpu->current_slot);
            record->stamp.cuts = cuts;
        }
        settle(record, switched_ns);
        record->state.unread_ns += slice_ns;
        record->state.phase = old_state || woken_ns_of(record) ? PHASE_BLOCKED : PHASE_QUEUED;
        record->state.letter = state_letter(old_state);
        if (old_state & TASK_DEAD)
            mark_dead(cpu, record, now);
        change_end(&record->sequence);
    }
    cpu->state.watching = false;
    cpu->state.busy = FIELD(task, pid) != 0;
    cpu->state.since_ns = switched_ns;
}

// The record of the task on this CPU, which is nearly always the one that was switched in.
static __always_inline struct thread_record *running_record(struct cpu_record *cpu,
                                                            struct task_struct *task, __u64 now)
{
    struct thread_record *record = element(&threads, cpu->current_slot);

    if (USUALLY(record && record->task == (__u64)task && record->state.phase != PHASE_DEAD))
        return record;
    cpu->current_slot = slot_of(task);
    if (cpu->current_slot == NO_SLOT)
        cpu->current_slot = enroll(task, now, PHASE_RUNNING, 0);
    return element(&threads, cpu->current_slot);
}

// Returns the thread's record if it is watched and still runnable.
static __always_inline struct thread_record *switch_out(struct cpu_record *cpu,
                                                        struct task_struct *task, bool preempted,
                                                        struct event_time moment)
{
    struct thread_record *record = running_record(cpu, task, moment.now);
    __u32 task_state = preempted ? 0 : state_of(task);

    if (RARELY(!record))
        return NULL;
    record_begin(record, cpu->current_slot, task, moment);
    charge_running(cpu, record, cpu->current_slot, moment.now);
    record->state.switches++;
    // setuid() has no event of its own.
    if (RARELY((control.by_uid || task_state & TASK_DEAD) &&
               FIELD(task, real_cred, euid.val) != record->identity.uid))
        apply_filter(record, task);
    cpu->state.switches += cpu->state.watching;
    if (RARELY(task_state & TASK_DEAD)) {
        note_exit(&record->identity, task);
        mark_dead(cpu, record, moment.now);
    } else if (task_state) {
        record->state.phase = PHASE_BLOCKED;
        record->state.letter = state_letter(task_state);
        sort_out_waking(record, task, moment.now);
        if (record->watched)
            record->state.routine = routine_at_place(record, cpu->current_slot, task);
    } else {
        record->state.phase = PHASE_QUEUED;
    }

    bool displaced = record->watched && !task_state;
    if (record->watched) {
        record->throttled_by = displaced ? throttling_group(task) : 0;
        if (RARELY(record->throttled_by))
            note_throttling(cpu, task, moment.now);
    }
    change_end(&record->sequence);
    return displaced ? record : NULL;
}

// Two buckets to an octave, from 1,024 ns. The comparisons are arithmetic, to spare the branches.
static __always_inline __u64 length_bucket(__u64 ns)
{
    __u64 halves = ns >> 9;
    __u64 octave = 0;

    if (halves < 2)
        return 0;
    if (RARELY(halves >> 25))
        return LENGTH_BUCKETS - 1;
#pragma unroll
    for (__u64 step = 16; step; step /= 2) {
        __u64 shift = -(halves >> (step + 1));

        asm volatile("" : "+r"(shift));
        shift = (shift >> 63) * step;
        halves >>= shift;
        octave += shift;
    }
    return 2 * octave + halves - 1;
}

static __noinline void announce_wrap(const struct thread_record *record, __u32 slot, __u32 index)
{
    struct notice *notice = notice_begin(NOTICE_WRAP, 0);

    if (!notice)
        return;
    notice->slot = slot;
    notice->generation = record->generation;
    notice->wrapped = index;
    notice_end(notice);
}

// Returns its bucket.
static __always_inline __u64 note_length(__u64 *longest_ns, __u64 ns)
{
    __u64 bucket = length_bucket(ns);

    if (RARELY(ns > *longest_ns))
        *longest_ns = ns;
    return bucket < LENGTH_BUCKETS ? bucket : LENGTH_BUCKETS - 1;
}

static __always_inline void count_length(struct thread_record *record, __u32 slot, __u64 index)
{
    if (RARELY(!++record->lengths[index]))
        announce_wrap(record, slot, index);
}

// Returns whether the thread is watched.
static __always_inline bool switch_in(struct cpu_record *cpu, __u32 slot, struct task_struct *task,
                                      struct event_time moment)
{
    struct thread_record *record = element(&threads, slot);

    if (RARELY(!record))
        return false;

    struct thread_state *state = &record->state;
    bool crosses_cut = record->stamp.cuts != moment.stamp.cuts;
    __u32 booking = 0;

    record_begin(record, slot, task, moment);

    // Its switch-out was missed, and its old CPU has not noticed yet; or it was enrolled just now.
    bool missed = state->phase == PHASE_RUNNING;
    if (RARELY(missed))
        state->phase = woken_ns_of(record) ? PHASE_BLOCKED : PHASE_QUEUED;

    struct wait_span span = settle(record, moment.now);
    if (RARELY(missed)) {
        atomic_add(&cpu->stats.lost_events, record->watched && span.end_ns != span.start_ns);
    } else if (record->watched) {
        if (state->phase == PHASE_BLOCKED)
            count_length(record, slot,
                         LENGTH_BUCKETS + note_length(&state->longest_blocked_ns,
                                                      span.woken_ns - span.start_ns));
        count_length(record, slot,
                     note_length(&state->longest_queued_ns, span.end_ns - span.woken_ns));
        booking = book_wait(cpu, record, slot, &span);
    }
    if (RARELY(crosses_cut)) {
        state->crossing = span;
        state->crossing_booking = booking;
    }
    begin_running(record);
    change_end(&record->sequence);
    return record->watched;
}

static __always_inline void arrive(struct cpu_record *cpu, struct task_struct *task,
                                   struct event_time moment)
{
    __u32 slot = NO_SLOT;

    // Every idle task has pid 0, and none has a record.
    if (FIELD(task, pid)) {
        slot = slot_of(task);
        if (RARELY(slot == NO_SLOT))
            slot = enroll(task, moment.now, PHASE_RUNNING, 0);
    }
    cpu->timeslices[++cpu->timeslice_count % (2 * RECENT_TIMESLICES)] =
        (struct timeslice){moment.now, slot};
    cpu_end(cpu, slot, task, switch_in(cpu, slot, task, moment), moment.now);
}

// For a hook that runs straight after a switch, and cannot be preempted: if the switch was missed,
// the new thread still gets its exact wait, and its stack.
static __always_inline void check_arrival(struct cpu_record *cpu)
{
    struct task_struct *task = current_task();

    if (cpu->current_task == (__u64)task || !cpu->current_task)
        return;

    struct event_time moment = event_time_now();
    cpu_begin(cpu, moment.stamp, moment.now);
    make_up_for_missed_switch(cpu, task, moment.stamp.cuts, moment.now);
    arrive(cpu, task, moment);
}

// The accounting of a switch, for a thread that stays on its CPU. The caller cannot be preempted.
static __always_inline void sync_current(struct event_time moment)
{
    struct task_struct *task = current_task();
    struct cpu_record *cpu = this_cpu();

    // An odd count means that this has interrupted the same work, in check_arrival().
    if (!cpu || cpu->sequence % 2)
        return;

    cpu_begin(cpu, moment.stamp, moment.now);
    if (cpu->current_task != (__u64)task)
        make_up_for_missed_switch(cpu, task, moment.stamp.cuts, moment.now);

    struct thread_record *record = FIELD(task, pid) ? running_record(cpu, task, moment.now) : NULL;
    if (record) {
        record_begin(record, cpu->current_slot, task, moment);
        charge_running(cpu, record, cpu->current_slot, moment.now);
        change_end(&record->sequence);
    }
    cpu_end(cpu, record ? cpu->current_slot : NO_SLOT, task, record && record->watched, moment.now);
}
