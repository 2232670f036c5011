// SPDX-License-Identifier: GPL-2.0-or-later
// Writes a thread's stacks, and what else explains its wait, into the stack ring.
#pragma once

#include "bpf/choice.h"
#include "bpf/evidence/far_stack.h"
#include "bpf/evidence/limits.h"
#include "bpf/evidence/sockets.h"
#include "bpf/evidence/syscalls.h"
#include "bpf/threads.h"
#include "bpf/throttle.h"

// A wake-up delay of less than this part of the sleep before it is not worth its preemptors.
#define NEGLIGIBLE_QUEUEING 1000
#define LONG_WAIT_NS 10000000
#define YOUNG_PROCESS_NS 5000000000ULL

static __always_inline bool has_user_half(struct task_struct *task)
{
    return FIELD(task, mm) && !(FIELD(task, flags) & (PF_KTHREAD | PF_IO_WORKER));
}

// A page that cannot be read becomes zeros: the middle of a big buffer may never have been touched.
static __always_inline void copy_user_stack(struct capture *capture, struct user_memory memory)
{
    __u64 sp = capture->registers[REGISTER_SP];
    __u64 wanted = used_stack_bytes(memory.task, sp);
    __u64 done = 0;

    if (wanted > CAPTURE_STACK_BYTES)
        wanted = CAPTURE_STACK_BYTES;
    if (!reads_memory_here(memory)) {
        capture->unread.stack = (struct user_range){sp, wanted};
        return;
    }
    if (HAS_RED_ZONE && !read_user(capture->red_zone, RED_ZONE_BYTES, sp - RED_ZONE_BYTES, memory))
        capture->flags |= CAPTURE_HAS_RED_ZONE;
    for (int i = 0; i <= CAPTURE_STACK_BYTES / COPY_STEP && done < wanted; i++) {
        __u64 size = COPY_STEP - (sp + done) % COPY_STEP;

        if (size > wanted - done)
            size = wanted - done;
        // Masks that change nothing, but show the verifier the bounds.
        asm volatile("" : "+r"(size), "+r"(done));
        size = ((size - 1) & (COPY_STEP - 1)) + 1;

        void *to = capture->stack + (done & (CAPTURE_STACK_BYTES - 1));
        long failed = read_user(to, size, sp + done, memory);

        done += size;
        if (!failed)
            capture->stack_bytes = done;
    }
}

static __always_inline void name_task(struct task_name *name, __u32 slot)
{
    struct thread_record *record = element(&threads, slot);

    *name = (struct task_name){.slot = slot};
    if (!record)
        return;
    name->generation = record->generation;
    name->pid = record->identity.pid;
    name->tid = record->identity.tid;
    __builtin_memcpy(name->comm, record->identity.comm, COMM_BYTES);
}

// `record` is the waiting thread's; `task` and task_slot are the one whose stacks are taken.
static __always_inline void capture_begin(struct capture *capture, enum capture_type type,
                                          const struct thread_record *record,
                                          struct task_struct *task, __u32 task_slot)
{
    capture->type = type;
    capture->time_ns = bpf_ktime_get_ns();
    capture->generation = record->generation;
    capture->own_tid = record->identity.own_tid;
    capture->letter = record->state.letter;
    name_task(&capture->task, task_slot);
    capture->flags = FIELD(task, flags) & (PF_KTHREAD | PF_IO_WORKER) ? CAPTURE_KERNEL_THREAD : 0;
    if (!FIELD(task, pid))
        capture->flags |= CAPTURE_ON_IDLE_CPU;
    if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
        capture->flags |= CAPTURE_IN_IOWAIT;
    if (has_user_half(task) && mmap_lock_is_contended(FIELD(task, mm)))
        capture->flags |= CAPTURE_MAP_LOCKED;
    capture->command_bytes = 0;
    capture->stack_bytes = 0;
    capture->preemptors.count = 0;
    capture->preemptors.covered_ns = 0;
    capture->throttled_by.length = 0;
    capture->throttled_by.whole = false;
    capture->call.number = -1;
    capture->call.has_file = false;
    capture->call.has_futex_words = false;
    capture->call.has_packed_arguments = false;
    capture->awaited.count = 0;
}

// Another task's memory is read under its map's lock, which could take for ever to get.
static __always_inline bool may_read_user(const struct capture *capture, struct user_memory memory)
{
    return memory.is_current || !(capture->flags & CAPTURE_MAP_LOCKED);
}

static __always_inline void capture_command(struct capture *capture, struct user_memory memory)
{
    struct task_struct *task = memory.task;

    if (!has_user_half(task) || !may_read_user(capture, memory))
        return;

    __u64 start = FIELD(task, mm, arg_start);
    __u64 bytes = FIELD(task, mm, env_end) - start;

    if (bytes > COMMAND_LINE_BYTES)
        bytes = COMMAND_LINE_BYTES;
    capture->argument_bytes = FIELD(task, mm, arg_end) - start;
    capture->argument_address = start;
    if (!reads_memory_here(memory))
        capture->unread.command = (struct user_range){start, bytes};
    else if (!read_user(capture->command, bytes, start, memory))
        capture->command_bytes = bytes;
}

// Only kernel frames are ever asked of the kernel: its walker of user stacks can crash on a thread
// that exits after a uprobe, before commit b583ef82b671.
static __always_inline void capture_kernel_stack(struct capture *capture, void *context,
                                                 struct user_memory memory)
{
    if (IS_RAW && !memory.is_current) {
        capture->flags |= CAPTURE_NAMES_KERNEL;
        capture->kernel_frames = 0;
        return;
    }

    long bytes = memory.is_current
                     ? bpf_get_stack(context, capture->kernel, sizeof(capture->kernel), 0)
                     : bpf_get_task_stack(memory.task, capture->kernel, sizeof(capture->kernel), 0);

    capture->kernel_frames = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
}

static __always_inline void capture_user_stack(struct capture *capture, struct user_memory memory)
{
    struct task_struct *task = memory.task;

    if (!has_user_half(task))
        return;

    void *pt_regs = user_registers_of(task);
    if (bpf_probe_read_kernel(capture->registers, USER_REGISTER_COUNT * sizeof(__u64), pt_regs)) {
        capture->flags |= CAPTURE_USER_UNREADABLE;
        return;
    }
    capture->call.number = system_call_of(pt_regs, capture->registers, capture->call.arguments);
    capture->call.is_32_bit = is_32_bit(capture->registers);
    if (capture->call.is_32_bit)
        translate_32_bit_call(&capture->call, capture->registers);
    undo_restart(&capture->call, task);
    if ((capture->call.is_32_bit && !UNWINDS_32_BIT) || !may_read_user(capture, memory)) {
        capture->flags |= CAPTURE_USER_UNREADABLE;
        return;
    }
    capture->flags |= CAPTURE_HAS_USER;
    copy_user_stack(capture, memory);
}

static __always_inline union stack_sequel *sequel_of(struct capture *capture)
{
    return (void *)capture->stack + capture_sequel_offset(READ_ONCE(capture->stack_bytes));
}

// The iterator has no bounce buffer.
static struct python_cursor other_python_cursor;
static __u64 other_buffer[COPY_STEP / sizeof(__u64)];

static __always_inline void capture_far_stack(struct capture *capture, struct user_memory memory)
{
    struct far_walk walk = {memory.task, memory.is_current ? (void *)memory.bounce : other_buffer,
                            &sequel_of(capture)->far};

    if (far_walk(&walk, memory.is_current, capture->registers))
        capture->flags |= CAPTURE_HAS_FAR;
}

// After the user stack. Returns a hash of the innermost Python frames, or 0.
static __always_inline __u64 capture_sequel(struct capture *capture, struct user_memory memory)
{
    struct python_walk walk = {memory.task, python_process_of(capture->task.pid),
                               memory.is_current ? (void *)memory.bounce : &other_python_cursor,
                               &sequel_of(capture)->python};

    if (!has_sleepable_iterator() || !(capture->flags & CAPTURE_HAS_USER) ||
        capture->call.is_32_bit)
        return 0;
    if (!walk.process) {
        capture_far_stack(capture, memory);
        return 0;
    }
    capture->flags |= CAPTURE_HAS_PYTHON;
    return python_walk(&walk, memory.is_current ? PYTHON_COPY : PYTHON_COPY_OTHER,
                       capture->task.slot);
}

// Who had this CPU from woken_ns on, latest first. Idle timeslices count as covered, but get no
// entry.
__noinline int capture_preemptors(__u32 entry, __u64 woken_ns)
{
    struct capture *capture = capture_at(entry);
    struct cpu_record *cpu = this_cpu();

    if (!capture || !cpu)
        return 0;

    struct preemptor_list *list = &capture->preemptors;
    __u32 latest = cpu->timeslice_count;
    __u64 until_ns = cpu->timeslices[latest % (2 * RECENT_TIMESLICES)].since_ns;

    for (__u32 i = 0; i < RECENT_TIMESLICES; i++) {
        struct timeslice timeslice = cpu->timeslices[(latest - 1 - i) % (2 * RECENT_TIMESLICES)];
        __u64 from_ns = timeslice.since_ns > woken_ns ? timeslice.since_ns : woken_ns;

        if (until_ns <= from_ns)
            break;
        list->covered_ns += until_ns - from_ns;
        if (timeslice.slot != NO_SLOT && list->count < RECENT_TIMESLICES) {
            struct preemptor *preemptor = &list->entries[list->count++ % RECENT_TIMESLICES];

            name_task(&preemptor->name, timeslice.slot);
            preemptor->ns = until_ns - from_ns;
        }
        until_ns = timeslice.since_ns;
    }
    return 0;
}

// Returns the cgroup that throttled it, or 0.
static __always_inline __u64 explain_queueing(struct capture *capture, struct cpu_record *cpu,
                                              const struct thread_record *record,
                                              struct task_struct *task)
{
    const struct wait_span *span = &capture->wait.span;
    struct preemptor_list *list = &capture->preemptors;
    __u64 group = record->throttled_by ?: recently_throttling_group(cpu, task, span);

    if (group) {
        cgroup_path_of(group, PATH_IN(capture, throttled_by));
    } else if (span->end_ns - span->woken_ns <
               (span->woken_ns - span->start_ns) / NEGLIGIBLE_QUEUEING) {
        return 0;
    } else if (capture->wait.booking & BOOKED_AFTER_SLEEP || !record->displaced_on ||
               record->displaced_on == bpf_get_smp_processor_id() + 1) {
        capture_preemptors(entry_of(capture), span->woken_ns);
    } else if (record->displaced_by != NO_SLOT) {
        // It has been pulled over from another CPU, so this one's timeslices are not what it waited
        // for.
        name_task(&list->entries[0].name, record->displaced_by);
        list->covered_ns = list->entries[0].ns = span->end_ns - span->woken_ns;
        list->count = 1;
    }
    return group;
}

static __always_inline void capture_output(struct capture *capture, __u64 bytes, __u64 wakeup)
{
    if (bpf_ringbuf_output(&stack_ring, capture, bytes, wakeup))
        COUNT_LOSS(lost_stacks);
}

static __always_inline void capture_send(struct capture *capture, __u64 wakeup)
{
    __u64 stack_bytes = READ_ONCE(capture->stack_bytes);

    if (stack_bytes > CAPTURE_STACK_BYTES)
        stack_bytes = CAPTURE_STACK_BYTES;
    if (capture->flags & CAPTURE_HAS_PYTHON)
        stack_bytes =
            capture_sequel_offset(stack_bytes) + python_stack_bytes(&sequel_of(capture)->python);
    else if (capture->flags & CAPTURE_HAS_FAR)
        stack_bytes =
            capture_sequel_offset(stack_bytes) + far_stack_bytes(&sequel_of(capture)->far);
    capture_output(capture, __builtin_offsetof(struct capture, stack) + stack_bytes, wakeup);
}

static __always_inline void capture_send_command(struct capture *capture, __u64 wakeup)
{
    if (capture->command_bytes || capture->flags & CAPTURE_LEFT_UNREAD)
        capture_output(capture, __builtin_offsetof(struct capture, call), wakeup);
}

// Room for a capture of the current task. If the ring is full, it counts the loss and returns NULL,
// which spares the copying.
static __always_inline struct capture *scratch_for(enum scratch_user user,
                                                   struct user_memory *memory)
{
    __u32 index = 1 + bpf_get_smp_processor_id() * SCRATCH_PER_CPU + user;
    struct scratch_entry *entry = element(&scratch, index);

    *memory = (struct user_memory){current_task(), true, bounce_buffer_for(user)};
    if (entry && memory->bounce &&
        bpf_ringbuf_query(&stack_ring, BPF_RB_AVAIL_DATA) <=
            stack_ring_bytes - sizeof(struct capture)) {
        entry->index = index;
        return &entry->capture;
    }
    COUNT_LOSS(lost_stacks);
    return NULL;
}

static __always_inline void describe_sleep(struct capture *capture, struct user_memory memory)
{
    __u64 file = describe_operand(capture, memory);

    if (file)
        await_file(entry_of(capture), file, capture->call.number);
    describe_sockets(capture, memory);
}

// A script's functions can be named only while it lives, and its long wait may be its last.
static __always_inline bool may_end_soon(const struct capture *capture,
                                         const struct thread_record *record)
{
    return capture->task.tid == capture->task.pid && !capture->wait.routine &&
           !control.over_budget &&
           capture->wait.span.end_ns - capture->wait.span.start_ns > LONG_WAIT_NS &&
           capture->time_ns - record->identity.enrolled_ns < YOUNG_PROCESS_NS;
}

// Runs as the thread whose wait was chosen at the switch just before.
static __always_inline void capture_ended_wait(void *context, struct cpu_record *cpu)
{
    __u32 switches = READ_ONCE(cpu->timeslice_count);
    bool by_interrupt = cpu->capturer == CAPTURER_INTERRUPT;
    struct user_memory memory;

    cpu->capturer = CAPTURER_NONE;

    struct capture *capture = scratch_for(SCRATCH_ARRIVAL, &memory);
    if (!capture)
        return;
    capture->wait = cpu->chosen;

    struct thread_record *record = element(&threads, capture->wait.slot);
    __u64 throttled_by = 0;

    if (record) {
        capture_begin(capture, CAPTURE_ENDED_WAIT, record, memory.task, capture->wait.slot);
        throttled_by = explain_queueing(capture, cpu, record, memory.task);
    }
    // The fexit hook can be preempted, and then the CPU's record is about a later switch.
    if (!record || record->task != (__u64)memory.task ||
        READ_ONCE(cpu->timeslice_count) != switches) {
        atomic_add(&cpu->stats.lost_stacks, 1);
        return;
    }
    capture->flags |= by_interrupt * CAPTURE_BY_INTERRUPT;
    capture_command(capture, memory);
    capture_kernel_stack(capture, context, memory);
    capture_user_stack(capture, memory);

    __u64 python = capture_sequel(capture, memory);
    record->runs_python = python != 0;
    capture->place = place_of(memory.task, capture->letter, python);
    if (capture->wait.booking & BOOKED_AFTER_SLEEP)
        describe_sleep(capture, memory);
    describe_limits(capture, memory, throttled_by);
    capture_send(capture, python && may_end_soon(capture, record)
                              ? BPF_RB_FORCE_WAKEUP
                              : wakeup_flag(&stack_ring, stack_ring_bytes));
    atomic_add(&cpu->stats.capture_ns,
               bpf_ktime_get_ns() - (by_interrupt ? capture->wait.span.end_ns : capture->time_ns));
}

// Whether the kernel stack in a CPU's scratch entry passes through the entry of an interrupt.
// Global, so that its loop is verified once.
__noinline int has_interrupt_frame(__u32 entry)
{
    const struct capture *capture = capture_at(entry);

    for (__u32 i = 0; capture && i < CAPTURE_KERNEL_FRAMES && i < capture->kernel_frames; i++)
        if (capture->kernel[i] - interrupt_entries.start <
            interrupt_entries.end - interrupt_entries.start)
            return true;
    return false;
}

// Runs as the waker, or in an interrupt that has landed on some thread.
static __always_inline void capture_waker(void *context, const struct thread_record *record,
                                          __u32 slot, __u64 start_ns)
{
    struct user_memory memory;
    struct capture *capture = scratch_for(SCRATCH_WAKER, &memory);
    struct cpu_record *cpu = this_cpu();

    if (!capture || !cpu)
        return;
    capture->wait = (struct booked_wait){.span.start_ns = start_ns, .slot = slot};
    capture_begin(capture, CAPTURE_WAKER, record, memory.task, slot_of(memory.task));

    const struct thread_record *waker = element(&threads, capture->task.slot);
    capture->last_wait = waker ? waker->routines.last : (struct routine_wait){0};
    capture_kernel_stack(capture, context, memory);
    // The thread that an interrupt has landed on has no part in the wake-up.
    if (!has_interrupt_frame(entry_of(capture))) {
        capture_user_stack(capture, memory);
        capture_sequel(capture, memory);
    }
    capture_send(capture, wakeup_flag(&stack_ring, stack_ring_bytes));
    atomic_add(&cpu->stats.capture_ns, bpf_ktime_get_ns() - capture->time_ns);
}

// A short-lived process may never wait long enough to show its command line otherwise.
static __always_inline void capture_exec(const struct thread_record *record, __u32 slot)
{
    struct user_memory memory;
    struct capture *capture = scratch_for(SCRATCH_EXEC, &memory);

    if (!capture)
        return;
    capture_begin(capture, CAPTURE_COMMAND, record, memory.task, slot);
    capture->wait = (struct booked_wait){.span.start_ns = capture->time_ns, .slot = slot};
    capture_command(capture, memory);
    capture_send_command(capture, wakeup_flag(&stack_ring, stack_ring_bytes));
    ADD_TO_STATS(capture_ns, bpf_ktime_get_ns() - capture->time_ns);
}

// Runs in a task iterator, or with raw hooks in a call from user space. The stack counts only if
// the thread stayed off the CPU.
static __always_inline void capture_open_wait(struct task_struct *task,
                                              struct thread_record *record, __u32 slot)
{
    struct user_memory memory = {.task = task};
    struct capture *capture = capture_at(0);
    __u32 sequence = READ_ONCE(record->sequence);
    __u8 phase = record->state.phase;
    __u8 request = record->fetch;

    record->fetch = FETCH_NONE;
    if (!capture || phase == PHASE_DEAD)
        return;
    capture->wait = (struct booked_wait){.span.start_ns = record->state.since_ns,
                                         .slot = slot,
                                         .booking = origin_of_wait(&record->state)};
    capture_begin(capture, CAPTURE_OPEN_WAIT, record, task, slot);
    // The freezer of cgroup v1 takes a sleeping thread over without a switch.
    if (state_of(task) & TASK_FROZEN)
        capture->letter = LETTER_FROZEN;
    if (capture->flags & CAPTURE_MAP_LOCKED && request == FETCH_WHOLE) {
        record->fetch = FETCH_ANYHOW;
        return;
    }
    if (!has_sleepable_iterator() && has_user_half(task) && may_read_user(capture, memory)) {
        capture->flags |= CAPTURE_LEFT_UNREAD;
        capture->unread = (struct unread_memory){0};
    }
    other_memory.start = other_memory.end = 0;
    other_memory.was_locked = capture->flags & CAPTURE_MAP_LOCKED;
    capture_command(capture, memory);
    if (sequence % 2 == 0 && phase != PHASE_RUNNING) {
        __u64 group = record->throttled_by;

        capture_kernel_stack(capture, NULL, memory);
        capture_user_stack(capture, memory);
        capture_sequel(capture, memory);
        bpf_probe_read_kernel(capture->scheduler_words, sizeof(capture->scheduler_words),
                              (void *)saved_kernel_sp_of(task));
        capture->asleep_ns = last_ran_at(current_task()) - last_ran_at(task);
        if (phase == PHASE_BLOCKED)
            describe_sleep(capture, memory);
        if (!group && (phase == PHASE_QUEUED || woken_ns_of(record)))
            group = throttling_group(task);
        if (group)
            cgroup_path_of(group, PATH_IN(capture, throttled_by));
        describe_limits(capture, memory, group);
        if (other_memory.was_locked && request == FETCH_WHOLE) {
            record->fetch = FETCH_ANYHOW;
            return;
        }
        if (READ_ONCE(record->sequence) == sequence) {
            capture_send(capture, BPF_RB_NO_WAKEUP);
            return;
        }
    }
    capture->type = CAPTURE_COMMAND;
    capture_send_command(capture, BPF_RB_NO_WAKEUP);
}
