// SPDX-License-Identifier: GPL-2.0-or-later
// Copies the far parts of a stack. It needs bpf_loop(), which keeps the verifier's work small.
#pragma once

#include "bpf/base/other_task.h"
#include "bpf/contract/far_stack.h"
#include "bpf/contract/shared.h"

// The outermost frame reaches a little above the first stack pointer.
#define ABOVE_FIRST_FRAME 64
// A stack that seems deeper is a coroutine's, whose end is unknown.
#define DEEPEST_STACK_BYTES (256 << 20)
// The C library keeps no frame pointers, and may have saved the program's among these words.
#define FAR_SEARCHED_WORDS 256
#define CONVINCING_RECORDS 3

#define SIGURG 23
#define SA_ONSTACK 0x08000000
// Words of Go's runtime.g, the same in every version.
enum {
    G_STACK_START,
    G_STACK_END,
    G_MACHINE = 6,
    G_SP,
    G_PC,
    G_ITSELF,
    G_WORDS
};
// Where the current g may be: in thread-local storage, or on arm64 in a register.
#define G_PLACES 16
#define G_REGISTER 28
// runtime.m begins with its thread's own g, and has its goroutine somewhere in this range of words.
#define M_FIRST_WORD 16
#define M_SEARCHED_WORDS 24

// NOLINTBEGIN(bugprone-reserved-identifier): CO-RE needs the kernel's own names.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct sigaction___go {
    unsigned long sa_flags;
};

struct k_sigaction___go {
    struct sigaction___go sa;
};

struct sighand_struct___go {
    struct k_sigaction___go action[64];
};

struct task_struct___go {
    struct sighand_struct___go *sighand;
};

#pragma clang attribute pop
// NOLINTEND(bugprone-reserved-identifier)

struct far_walk {
    struct task_struct *task;
    __u64 *buffer; // of COPY_STEP bytes; a bounce buffer, if it is the current task
    struct far_stack *out;
};

// The used part of a stack ends at the thread's TLS block, or where the process began.
static __always_inline __u64 used_stack_bytes(struct task_struct *task, __u64 sp)
{
    __u64 to_tls = thread_pointer_of(task) - sp;
    __u64 to_start = FIELD(task, mm, start_stack) + ABOVE_FIRST_FRAME - sp;

    return to_tls < to_start ? to_tls : to_start;
}

// Go preempts with this signal, which other programs leave alone. Unlike a word from user space,
// that is known from a program's first moments on.
static __always_inline bool may_run_go(struct task_struct *task)
{
    struct sighand_struct___go *handlers = BPF_CORE_READ((struct task_struct___go *)task, sighand);

    return BPF_CORE_READ(handlers, action[SIGURG - 1].sa.sa_flags) & SA_ONSTACK;
}

// Returns the first word. A failure leaves zeros.
static __always_inline __u64 far_read(const struct far_walk *walk, bool is_current, __u64 from,
                                      __u32 size)
{
    if (is_current)
        bpf_probe_read_user(walk->buffer, size, (void *)from);
    else
        read_other_task(walk->buffer, size, from, walk->task);
    return walk->buffer[0];
}

static __always_inline bool take_if_g(const struct far_walk *walk, bool is_current, __u64 address)
{
    const __u64 *g = walk->buffer;

    if (!address)
        return false;
    far_read(walk, is_current, address, G_WORDS * sizeof(__u64));
    if (g[G_ITSELF] != address ||
        (walk->out->cursor.machine && g[G_MACHINE] != walk->out->cursor.machine))
        return false;
    walk->out->cursor.g = address;
    walk->out->cursor.machine = g[G_MACHINE];
    walk->out->goroutine =
        (struct goroutine_place){g[G_STACK_START], g[G_STACK_END], g[G_SP], g[G_PC]};
    return true;
}

static __always_inline long find_g(__u64 index, const struct far_walk *walk, bool is_current)
{
#ifdef __TARGET_ARCH_x86
    __u64 place = thread_pointer_of(walk->task) - (index + 1) * sizeof(__u64);
#else
    __u64 place = thread_pointer_of(walk->task) + (index + 2) * sizeof(__u64);
#endif

    return take_if_g(walk, is_current, far_read(walk, is_current, place, sizeof(__u64)));
}

static __always_inline long find_goroutine(__u64 index, const struct far_walk *walk,
                                           bool is_current)
{
    __u64 place = walk->out->cursor.machine + (M_FIRST_WORD + index) * sizeof(__u64);
    __u64 address = far_read(walk, is_current, place, sizeof(__u64));

    return address != walk->out->cursor.g && take_if_g(walk, is_current, address);
}

static __always_inline long copy_window(__u64 index, const struct far_walk *walk, bool is_current)
{
    __u64 at = index * COPY_STEP;

    asm volatile("" : "+r"(at));
    if (at > FAR_WINDOW_BYTES - COPY_STEP || walk->out->window_start + at >= walk->out->cursor.end)
        return 1;
    far_read(walk, is_current, walk->out->window_start + at, COPY_STEP);
    bpf_probe_read_kernel(walk->out->window + at, COPY_STEP, walk->buffer);
    walk->out->window_bytes = at + COPY_STEP;
    return 0;
}

// Follows whatever may be a frame pointer. User space asks only for the records that it is led to.
static __always_inline long copy_record(__u64 index, const struct far_walk *walk, bool is_current)
{
    struct far_cursor *cursor = &walk->out->cursor;
    __u64 address = cursor->next, count = walk->out->record_count;

    (void)index;
    if (address % sizeof(__u64) || address - cursor->sp >= cursor->end - cursor->sp) {
        if (cursor->chain_length >= CONVINCING_RECORDS || cursor->searched == FAR_SEARCHED_WORDS)
            return 1;
        cursor->chain_length = 0;
        cursor->next = far_read(walk, is_current, cursor->sp + cursor->searched++ * sizeof(__u64),
                                sizeof(__u64));
        return 0;
    }
    asm volatile("" : "+r"(count));
    if (count >= FAR_RECORDS)
        return 1;

    __u64 next = far_read(walk, is_current, address, 2 * sizeof(__u64));
    cursor->next = next > address ? next : 0;
    if (address + 2 * sizeof(__u64) - cursor->sp > CAPTURE_STACK_BYTES) {
        walk->out->records[count] = (struct frame_record){address, {next, walk->buffer[1]}};
        walk->out->record_count++;
        cursor->chain_length++;
    }
    return 0;
}

// The callbacks of bpf_loop(), for the current task and for another.
#define FAR_CALLBACKS(name)                                                                        \
    static long name##_current(__u32 index, struct far_walk *walk)                                 \
    {                                                                                              \
        return name(index, walk, true) ? 1 : 0;                                                    \
    }                                                                                              \
    static long name##_other(__u32 index, struct far_walk *walk)                                   \
    {                                                                                              \
        return name(index, walk, false) ? 1 : 0;                                                   \
    }
#define FAR_LOOP(count, name) bpf_loop(count, is_current ? name##_current : name##_other, walk, 0)

FAR_CALLBACKS(find_g)
FAR_CALLBACKS(find_goroutine)
FAR_CALLBACKS(copy_window)
FAR_CALLBACKS(copy_record)

static __always_inline void far_find_goroutine(struct far_walk *walk, bool is_current,
                                               const __u64 *registers)
{
    struct far_cursor *cursor = &walk->out->cursor;

#ifdef __TARGET_ARCH_x86
    (void)registers;
#else
    if (!take_if_g(walk, is_current, registers[G_REGISTER]))
#endif
    FAR_LOOP(G_PLACES, find_g);
    walk->out->is_go = cursor->g != 0;
    if (!cursor->g || far_read(walk, is_current, cursor->machine, sizeof(__u64)) != cursor->g)
        return;
    walk->out->goroutine = (struct goroutine_place){0};
    FAR_LOOP(M_SEARCHED_WORDS, find_goroutine);
}

// `registers` are a 64-bit thread's pt_regs. False if the near copy has all that there is.
static __always_inline bool far_walk(struct far_walk *walk, bool is_current, const __u64 *registers)
{
    const struct goroutine_place *goroutine = &walk->out->goroutine;
    struct far_cursor *cursor = &walk->out->cursor;
    __u64 sp = registers[REGISTER_SP];

    __builtin_memset(walk->out, 0, __builtin_offsetof(struct far_stack, window));
    cursor->sp = sp;
    cursor->end = sp + used_stack_bytes(walk->task, sp);
    cursor->next = registers[REGISTER_FP];
    if (may_run_go(walk->task))
        far_find_goroutine(walk, is_current, registers);
    if (goroutine->stack_end)
        cursor->end = goroutine->stack_end;

    bool has_left = goroutine->stack_end && (sp < goroutine->stack_start || sp >= cursor->end);
    if (!has_left &&
        (cursor->end - sp <= CAPTURE_STACK_BYTES || cursor->end - sp > DEEPEST_STACK_BYTES))
        return walk->out->is_go;

    __u64 start = cursor->end - (FAR_WINDOW_BYTES - COPY_STEP);
    if (has_left && start < goroutine->stack_start)
        start = goroutine->stack_start;
    else if (has_left && goroutine->sp >= goroutine->stack_start && goroutine->sp < start)
        start = goroutine->sp;
    walk->out->window_start = start - start % COPY_STEP;
    FAR_LOOP(FAR_WINDOW_BYTES / COPY_STEP, copy_window);
    if (!has_left)
        FAR_LOOP(FAR_SEARCHED_WORDS + 2 * FAR_RECORDS, copy_record);
    return true;
}

static __always_inline __u64 far_stack_bytes(const struct far_stack *far)
{
    __u64 count = READ_ONCE(far->record_count);
    __u64 bytes =
        count ? FAR_WINDOW_BYTES + count * sizeof(struct frame_record) : far->window_bytes;

    bytes += __builtin_offsetof(struct far_stack, window);
    asm volatile("" : "+r"(bytes));
    return bytes < sizeof(*far) ? bytes : sizeof(*far);
}
