// SPDX-License-Identifier: GPL-2.0-or-later
// The choice of the waits that get a stack, and the totals that those stacks stand for.
#pragma once

#include "bpf/evidence/python.h"
#include "bpf/threads.h"

// A thread that has had this many samples in an interval is sampled more thinly for the rest.
#define PLENTY_OF_SAMPLES 64
#define PLENTY_QUANTUM_NS 16000000
// A delay belongs to the routine wait before it if it is less than this part of that. So does any
// short one, while delays do not matter to the thread.
#define ROUTINE_DELAY_PART 8
#define SHORT_DELAY_NS 4000000

// A wait is sampled if it lasts longer than this, so with a chance of length / quantum. The draw is
// a hash of the wait's start, which lets every hook repeat it.
static __always_inline __u64 draw_threshold_ns(__u64 start_ns, __u64 quantum_ns)
{
    __u64 hash = start_ns * 0x9e3779b97f4a7c15ULL;

    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
    return (hash >> 40) * quantum_ns >> 24;
}

// Python's functions all wait on the same native stack, so `python` is a hash of its own frames.
static __always_inline __u32 place_of(struct task_struct *task, char letter, __u64 python)
{
    const struct pt_regs___place *registers = user_registers_of(task);
    __u64 hash = FIELD(registers, USER_IP) * 0x9e3779b97f4a7c15ULL + FIELD(registers, sp) +
                 (__u64)letter + python;

    return hash * 0xd6e8feb86659fd93ULL >> 32 | 1;
}

// Of the current task.
static __noinline __u64 hash_python_frames(const struct thread_record *record, __u32 slot,
                                           struct task_struct *task)
{
    struct python_walk walk = {task, python_process_of(record->identity.pid),
                               .cursor = (void *)bounce_buffer_for(SCRATCH_SWITCH)};

    return has_sleepable_iterator() && walk.process && walk.cursor
               ? python_walk(&walk, PYTHON_HASH, slot)
               : 0;
}

// Of the current task. -1 if it cannot be read.
static __noinline int read_mark(struct task_struct *task, __u64 word)
{
    const struct pt_regs___place *registers = user_registers_of(task);
    __u16 *bounce = (void *)bounce_buffer_for(SCRATCH_SWITCH);

    if (!bounce ||
        bpf_probe_read_user(bounce, sizeof(*bounce), (__u64 *)FIELD(registers, sp) + word - 1))
        return -1;
    return *bounce;
}

// As the thread falls asleep, when its registers are still in the cache. The marks at one place
// are all of one word, and a routine without a mark takes the waits that have none of them.
static __always_inline __u8 routine_at_place(const struct thread_record *record, __u32 slot,
                                             struct task_struct *task)
{
    if (!record->routine_count)
        return 0;

    __u32 place =
        place_of(task, record->state.letter,
                 RARELY(record->runs_python) ? hash_python_frames(record, slot, task) : 0);
    __u8 unmarked = 0;
    int value = -1;

    for (__u32 i = 0; i < ROUTINES; i++) {
        const struct routine_setting *setting = &record->routines.routines[i].setting;

        if (setting->place != place)
            continue;
        if (!setting->mark.word) {
            unmarked = i + 1;
            continue;
        }
        if (value < 0)
            value = read_mark(task, setting->mark.word);
        if (value == setting->mark.value)
            return i + 1;
    }
    return unmarked;
}

static __always_inline __u64 routine_index(const struct thread_record *record)
{
    return (record->state.routine - 1ULL) % ROUTINES;
}

// Of the wait that the thread is in, if that ends now.
static __always_inline enum pace pace_of(const struct thread_record *record, __u64 blocked_ns)
{
    const struct routine_setting *setting =
        &record->routines.routines[routine_index(record)].setting;

    return record->state.routine && blocked_ns < (__u64)setting->usual * ROUTINE_USUAL_UNIT_NS
               ? setting->pace % PACES
               : PACE_NEW;
}

static __always_inline __u64 quantum_ns_for(const struct thread_state *state, enum pace pace)
{
    __u64 quantum_ns = control.quanta_ns[pace % PACES];

    return state->samples >= PLENTY_OF_SAMPLES && quantum_ns < PLENTY_QUANTUM_NS ? PLENTY_QUANTUM_NS
                                                                                 : quantum_ns;
}

// User space needs time to raise the quantum in a burst. Until then, a filling ring raises it.
static __always_inline __u64 pressed_quantum_ns(__u64 quantum_ns)
{
    __u64 fill = bpf_ringbuf_query(&stack_ring, BPF_RB_AVAIL_DATA);

    if (fill < stack_ring_bytes / 2 || quantum_ns > 100000000)
        return quantum_ns;
    return quantum_ns * (fill < stack_ring_bytes / 4 * 3 ? 4 : 32);
}

// Whether this much of a wait gets it a stack. It may raise the quantum.
static __always_inline bool is_drawn(__u64 start_ns, __u64 ns, __u64 *quantum_ns)
{
    if (USUALLY(ns <= draw_threshold_ns(start_ns, *quantum_ns)))
        return false;
    *quantum_ns = pressed_quantum_ns(*quantum_ns);
    return ns > draw_threshold_ns(start_ns, *quantum_ns);
}

// The two parts are drawn as one, by the longer.
static __always_inline bool book_new_wait(struct thread_state *state, struct booked_wait *wait,
                                          __u64 blocked_ns, __u64 queued_ns)
{
    __u64 longer_ns = blocked_ns > queued_ns ? blocked_ns : queued_ns;
    bool is_chosen = is_drawn(wait->span.start_ns, longer_ns, &wait->quantum_ns);

    wait->queued_quantum_ns = wait->quantum_ns;
    if (blocked_ns < wait->quantum_ns) {
        state->short_blocked_ns += blocked_ns;
        wait->booking |= BOOKED_BLOCKED_SHORT;
        if (is_chosen && blocked_ns > draw_threshold_ns(wait->span.start_ns, wait->quantum_ns))
            wait->booking |= BOOKED_BLOCKED_SAMPLE;
    }
    if (longer_ns < wait->quantum_ns) {
        state->short_queued_ns += queued_ns;
        wait->booking |= BOOKED_QUEUED_SHORT;
    }
    return is_chosen;
}

// A delay that is no part of the routine has a draw of its own.
static __always_inline bool book_routine_wait(struct thread_record *record,
                                              struct booked_wait *wait, __u64 blocked_ns,
                                              __u64 queued_ns)
{
    struct thread_state *state = &record->state;
    bool is_chosen = is_drawn(wait->span.start_ns, blocked_ns, &wait->quantum_ns);

    wait->routine = record->state.routine;
    wait->queued_quantum_ns = quantum_ns_for(state, PACE_NEW);
    if (RARELY(blocked_ns >= wait->quantum_ns))
        return true;
    state->routine_blocked_ns += blocked_ns;
    record->routines.routines[routine_index(record)].total +=
        (blocked_ns >> ROUTINE_UNIT_SHIFT) + 1;
    record->routines.last = (struct routine_wait){wait->span.start_ns, blocked_ns, wait->routine};
    wait->booking |=
        BOOKED_BLOCKED_SHORT | BOOKED_BLOCKED_ROUTINE | (is_chosen ? BOOKED_BLOCKED_SAMPLE : 0);
    if (USUALLY(record->has_slight_delays ? queued_ns < SHORT_DELAY_NS
                                          : queued_ns * ROUTINE_DELAY_PART < blocked_ns &&
                                                queued_ns < wait->queued_quantum_ns)) {
        state->routine_queued_ns += queued_ns;
        wait->booking |= BOOKED_QUEUED_SHORT | BOOKED_QUEUED_ROUTINE;
        return is_chosen;
    }

    bool is_delay_chosen = is_drawn(wait->span.woken_ns, queued_ns, &wait->queued_quantum_ns);
    if (queued_ns < wait->queued_quantum_ns) {
        state->short_queued_ns += queued_ns;
        wait->booking |= BOOKED_QUEUED_SHORT | (is_delay_chosen ? BOOKED_QUEUED_SAMPLE : 0);
    }
    if (!is_chosen)
        wait->pace = PACE_NEW;
    return is_chosen || is_delay_chosen;
}

// Adds a finished wait to the short totals if it is short, and leaves it for the stack hook if it
// is chosen.
static __always_inline __u8 book_wait(struct cpu_record *cpu, struct thread_record *record,
                                      __u32 slot, const struct wait_span *span)
{
    struct thread_state *state = &record->state;
    __u64 blocked_ns = span->woken_ns - span->start_ns;
    __u64 queued_ns = span->end_ns - span->woken_ns;
    enum pace pace = pace_of(record, blocked_ns);
    struct booked_wait wait = {*span, quantum_ns_for(state, pace), .slot = slot,
                               .booking = origin_of_wait(state), .pace = pace};
    bool is_chosen = pace == PACE_NEW ? book_new_wait(state, &wait, blocked_ns, queued_ns)
                                      : book_routine_wait(record, &wait, blocked_ns, queued_ns);

    if (RARELY(is_chosen)) {
        cpu->chosen = wait;
        cpu->capturer = CAPTURER_HOOK;
        state->samples += wait.booking & BOOKED_QUEUED_SHORT && state->samples < PLENTY_OF_SAMPLES;
    }
    return wait.booking;
}

// The same draw as at the switch-in, by when the waker's stack would be gone.
static __always_inline bool will_be_chosen(const struct thread_record *record, __u64 start_ns,
                                           __u64 blocked_ns)
{
    __u64 quantum_ns = quantum_ns_for(&record->state, pace_of(record, blocked_ns));

    return is_drawn(start_ns, blocked_ns, &quantum_ns);
}
