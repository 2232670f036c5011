// SPDX-License-Identifier: GPL-2.0-or-later
// Copies a thread's kernel stack, user registers and user stack into the stack ring.
#pragma once

#include "maps.h"

// The outermost frame reaches a little above the first stack pointer.
#define ABOVE_FIRST_FRAME 64

static __always_inline bool has_user_half(struct task_struct *task)
{
    return task->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER));
}

// The used part of a stack ends at the thread's TLS block, or where the process began.
static __always_inline __u64 used_stack_bytes(struct task_struct *task, __u64 sp)
{
    __u64 to_tls = thread_pointer_of(task) - sp;
    __u64 to_start = task->mm->start_stack + ABOVE_FIRST_FRAME - sp;
    __u64 bytes = to_tls < to_start ? to_tls : to_start;

    return bytes < CAPTURE_STACK_BYTES ? bytes : CAPTURE_STACK_BYTES;
}

// A page that cannot be read becomes zeros: the middle of a big buffer may never have been touched.
static __always_inline void copy_user_stack(struct capture *capture, struct task_struct *task,
                                            bool is_current)
{
    __u64 sp = capture->registers[REGISTER_SP];
    __u64 wanted = used_stack_bytes(task, sp);
    __u64 done = 0;

    for (int i = 0; i <= CAPTURE_STACK_BYTES / COPY_STEP && done < wanted; i++) {
        __u64 size = COPY_STEP - (sp + done) % COPY_STEP;

        if (size > wanted - done)
            size = wanted - done;
        // Masks that change nothing, but show the verifier the bounds.
        asm volatile("" : "+r"(size), "+r"(done));
        size = ((size - 1) & (COPY_STEP - 1)) + 1;

        void *to = capture->stack + (done & (CAPTURE_STACK_BYTES - 1));
        const void *from = (const void *)(sp + done);
        long failed = is_current ? bpf_probe_read_user(to, size, from)
                                 : bpf_copy_from_user_task(to, size, from, task, 0);

        done += size;
        if (!failed)
            capture->stack_bytes = done;
    }
}

static __always_inline void capture_user(struct capture *capture, struct task_struct *task,
                                         bool is_current)
{
    capture->flags = 0;
    capture->stack_bytes = 0;
    if (!has_user_half(task))
        return;
    if (task->mm->mmap_lock.count.counter & RWSEM_WRITER_OR_WAITERS)
        capture->flags |= CAPTURE_MAP_LOCKED;
    if (bpf_probe_read_kernel(capture->registers, USER_REGISTER_COUNT * sizeof(__u64),
                              (void *)bpf_task_pt_regs(task)) ||
        is_32_bit(capture->registers) || (!is_current && capture->flags & CAPTURE_MAP_LOCKED)) {
        capture->flags |= CAPTURE_USER_UNREADABLE;
        return;
    }
    capture->flags |= CAPTURE_HAS_USER;
    copy_user_stack(capture, task, is_current);
}

static __always_inline void capture_label(struct capture *capture, enum capture_type type,
                                          const struct thread_record *record, long kernel_bytes)
{
    capture->type = type;
    capture->time_ns = bpf_ktime_get_ns();
    capture->generation = record->generation;
    capture->pid = record->identity.pid;
    capture->tid = record->identity.tid;
    capture->kernel_frames = kernel_bytes > 0 ? (__u64)kernel_bytes / sizeof(__u64) : 0;
}

static __always_inline long capture_send(struct capture *capture, __u64 wakeup)
{
    __u64 stack_bytes = READ_ONCE(capture->stack_bytes);

    if (stack_bytes > CAPTURE_STACK_BYTES)
        stack_bytes = CAPTURE_STACK_BYTES;
    return bpf_ringbuf_output(&stack_ring, capture,
                              __builtin_offsetof(struct capture, stack) + stack_bytes, wakeup);
}

static __always_inline bool stack_ring_has_room(void)
{
    return bpf_ringbuf_query(&stack_ring, BPF_RB_AVAIL_DATA) <
           stack_ring_bytes - sizeof(struct capture);
}

// Runs as the thread whose wait was kept at the switch just before.
static __always_inline void capture_ended_wait(void *context, struct cpu_record *cpu)
{
    cpu->has_kept = false;

    __u64 began_ns = bpf_ktime_get_ns();
    struct capture *capture = element(&scratch, bpf_get_smp_processor_id() + 1);
    if (!capture)
        return;
    capture->wait = cpu->kept;

    struct task_struct *task = bpf_get_current_task_btf();
    struct thread_record *record = element(&threads, capture->wait.slot);
    if (!record || record->task != (__u64)task || !stack_ring_has_room()) {
        cpu->tally.lost_stacks++;
        return;
    }
    capture_label(capture, CAPTURE_ENDED_WAIT, record,
                  bpf_get_stack(context, capture->kernel, sizeof(capture->kernel), 0));
    capture_user(capture, task, true);
    if (capture_send(capture, wakeup_flag(&stack_ring, stack_ring_bytes)))
        cpu->tally.lost_stacks++;
    cpu->tally.capture_ns += bpf_ktime_get_ns() - began_ns;
}

// Runs in a task iterator, and may sleep. The stack counts only if the thread stayed off the CPU.
static __always_inline void capture_open_wait(struct task_struct *task,
                                              struct thread_record *record, __u32 slot)
{
    struct capture *capture = element(&scratch, 0);
    __u32 sequence = READ_ONCE(record->sequence);
    __u8 request = record->fetch;

    record->fetch = FETCH_NONE;
    if (!capture || sequence % 2 || record->state.phase == PHASE_RUNNING ||
        record->state.phase == PHASE_DEAD)
        return;
    capture->wait = (struct kept_wait){.span.start_ns = record->state.since_ns, .slot = slot};
    capture_label(capture, CAPTURE_OPEN_WAIT, record,
                  bpf_get_task_stack(task, capture->kernel, sizeof(capture->kernel), 0));
    capture_user(capture, task, false);
    if (capture->flags & CAPTURE_MAP_LOCKED && request == FETCH_WHOLE)
        record->fetch = FETCH_ANYHOW;
    else if (READ_ONCE(record->sequence) == sequence)
        capture_send(capture, BPF_RB_NO_WAKEUP);
}
