// SPDX-License-Identifier: GPL-2.0-or-later
// Walks a thread's CPython frames. It needs bpf_loop(), which keeps the verifier's work small.
#pragma once

#include "bpf/base/other_task.h"
#include "bpf/contract/python.h"

// The innermost ones tell one place of waiting from another.
#define PYTHON_HASHED_FRAMES 24
#define PYTHON_SEARCHED_THREADS 2048
#define PYTHON_THREAD_BYTES 192
#define PYTHON_CODE_BYTES 136
// A thread's id is its pthread_t, which lies at its thread pointer or just below.
#define PTHREAD_BYTES 4096

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct python_tables));
    __uint(max_entries, 1);
    __uint(map_flags, BPF_F_MMAPABLE);
} pythons SEC(".maps");

// All that changes in a loop. Before Linux 6.7 the verifier checks only a loop's first pass, and
// would drop the code that later values on the stack lead to.
struct python_cursor {
    __u8 bytes[256 + sizeof(__u64)];
    __u64 thread_pointer;
    __u64 interpreter;
    __u64 thread_state;
    __u64 next_thread;
    __u64 record;
    __u64 frame;
    __u64 hash;
};

struct python_walk {
    struct task_struct *task;
    struct python_process *process;
    struct python_cursor *cursor; // in a bounce buffer, if it is the current task
    struct python_stack *out;
};

enum python_mode {
    PYTHON_HASH, // of the current task
    PYTHON_COPY,
    PYTHON_COPY_OTHER,
};

static __always_inline struct python_tables *python_tables(void)
{
    __u32 only = 0;

    return bpf_map_lookup_elem(&pythons, &only);
}

static __always_inline struct python_process *python_entry(struct python_tables *tables, __u32 pid)
{
    __u64 index = pid;

    asm volatile("" : "+r"(index));
    return &tables->processes[index % PYTHON_PROCESSES];
}

// NULL unless user space has found CPython in it.
static __always_inline struct python_process *python_process_of(__s32 pid)
{
    struct python_tables *tables = python_tables();
    struct python_process *process = tables ? python_entry(tables, pid) : NULL;

    return process && pid && process->pid == pid ? process : NULL;
}

// `parent` is 0 at an exec.
static __always_inline void python_inherit(__s32 pid, __s32 parent)
{
    struct python_tables *tables = python_tables();

    if (!tables)
        return;

    struct python_process *own = python_entry(tables, pid);
    const struct python_process *parents = python_entry(tables, parent);
    if (parent && parents->pid == parent) {
        *own = *parents;
        own->pid = pid;
    } else if (own->pid == pid) {
        own->pid = 0;
    }
}

// A failure leaves zeros.
static __always_inline long python_read(const struct python_walk *walk, enum python_mode mode,
                                        __u64 from, __u32 size)
{
    if (mode == PYTHON_COPY_OTHER)
        return read_other_task(walk->cursor->bytes, size, from, walk->task);
    return bpf_probe_read_user(walk->cursor->bytes, size, (void *)from);
}

static __always_inline __u64 python_word(const struct python_walk *walk, __u8 offset)
{
    return *(__u64 *)(walk->cursor->bytes + offset);
}

static __always_inline __u64 python_follow(const struct python_walk *walk, enum python_mode mode,
                                           __u64 address)
{
    python_read(walk, mode, address, sizeof(__u64));
    return python_word(walk, 0);
}

// Sets the cursor's frame if its thread state is the task's, and is running Python code.
static __always_inline void python_try_thread(const struct python_walk *walk, enum python_mode mode)
{
    const struct python_layout *layout = &walk->process->layout;
    struct python_cursor *cursor = walk->cursor;

    python_read(walk, mode, cursor->thread_state, PYTHON_THREAD_BYTES);
    cursor->next_thread = python_word(walk, layout->next_thread);
    cursor->frame = cursor->record = python_word(walk, layout->current);
    if (cursor->thread_pointer - python_word(walk, layout->thread_id) >= PTHREAD_BYTES)
        cursor->frame = 0;
    else if (python_has_records(layout))
        cursor->frame = python_follow(walk, mode, cursor->record + layout->frame_in_record);
}

static __always_inline long python_search(const struct python_walk *walk, enum python_mode mode)
{
    const struct python_layout *layout = &walk->process->layout;
    struct python_cursor *cursor = walk->cursor;

    if (cursor->next_thread) {
        cursor->thread_state = cursor->next_thread;
        python_try_thread(walk, mode);
        return cursor->frame != 0;
    }
    if (!cursor->interpreter)
        return 1;
    cursor->next_thread = python_follow(walk, mode, cursor->interpreter + layout->first_thread);
    cursor->interpreter = python_follow(walk, mode, cursor->interpreter + layout->next_interpreter);
    return 0;
}

static __always_inline void python_push(struct python_stack *out, __u64 code, __u32 instruction,
                                        __u32 check)
{
    __u64 count = READ_ONCE(out->count);

    asm volatile("" : "+r"(count));
    if (count >= PYTHON_MAX_FRAMES)
        return;
    out->frames[count] = (struct python_frame){code, instruction, check};
    out->count = count + 1;
}

static __always_inline long python_step(const struct python_walk *walk, enum python_mode mode,
                                        __u32 depth)
{
    const struct python_layout *layout = &walk->process->layout;
    struct python_cursor *cursor = walk->cursor;
    __u64 frame = cursor->frame;

    if (!frame || (mode != PYTHON_HASH && walk->out->count >= PYTHON_MAX_FRAMES) ||
        python_read(walk, mode, frame, layout->frame_bytes))
        return 1;

    // The low bits are tags.
    __u64 code = python_word(walk, layout->code) & ~7ULL;
    __u32 instruction = python_instruction(layout, code, python_word(walk, layout->instruction));
    __u8 entry_flag = cursor->bytes[layout->entry_flag];

    cursor->frame = python_word(walk, layout->previous);
    if (layout->minor >= 12 && entry_flag >= PYTHON_OWNED_BY_C) {
        if (mode != PYTHON_HASH)
            python_push(walk->out, frame | PYTHON_ENTRY, 0, 0);
        return 0;
    }
    if (depth < PYTHON_HASHED_FRAMES)
        cursor->hash = (cursor->hash + code + instruction) * 0x9e3779b97f4a7c15ULL;
    if (mode == PYTHON_HASH)
        return 0;
    walk->out->outermost = frame;
    python_read(walk, mode, code, PYTHON_CODE_BYTES);

    __u32 check =
        python_check(0, python_word(walk, layout->file), python_word(walk, layout->first_line));
    __u64 name_hash =
        python_follow(walk, mode, python_word(walk, layout->name) + PYTHON_STRING_HASH);
    python_push(walk->out, code, instruction, check ^ python_check(name_hash, 0, 0));
    if (layout->minor == 11 && entry_flag) {
        python_push(walk->out, cursor->record | PYTHON_ENTRY, 0, 0);
        cursor->record = python_follow(walk, mode, cursor->record + layout->previous_record);
    }
    return 0;
}

static long python_search_current(__u32 pass __attribute__((unused)), void *walk)
{
    return python_search(walk, PYTHON_COPY);
}

static long python_search_other(__u32 pass __attribute__((unused)), void *walk)
{
    return python_search(walk, PYTHON_COPY_OTHER);
}

static long python_hash_frame(__u32 depth, void *walk)
{
    return python_step(walk, PYTHON_HASH, depth);
}

static long python_copy_frame(__u32 depth, void *walk)
{
    return python_step(walk, PYTHON_COPY, depth);
}

static long python_copy_other_frame(__u32 depth, void *walk)
{
    return python_step(walk, PYTHON_COPY_OTHER, depth);
}

// Returns a hash of the innermost frames, or 0 if there are none.
static __always_inline __u64 python_walk(struct python_walk *walk, enum python_mode mode,
                                         __u64 slot)
{
    struct python_tables *tables = python_tables();
    struct python_cursor *cursor = walk->cursor;

    if (!tables)
        return 0;
    asm volatile("" : "+r"(slot));

    __u64 *known = &tables->thread_states[slot % PYTHON_THREADS];
    cursor->thread_pointer = thread_pointer_of(walk->task);
    cursor->thread_state = *known;
    cursor->hash = 0;
    python_try_thread(walk, mode);
    if (mode == PYTHON_HASH) {
        bpf_loop(PYTHON_HASHED_FRAMES, python_hash_frame, walk, 0);
        return cursor->hash;
    }
    if (!cursor->frame) {
        cursor->next_thread = 0;
        cursor->interpreter = python_follow(walk, mode, walk->process->interpreters);
        bpf_loop(PYTHON_SEARCHED_THREADS,
                 mode == PYTHON_COPY ? python_search_current : python_search_other, walk, 0);
    }
    *known = walk->out->thread_state = cursor->frame ? cursor->thread_state : 0;
    walk->out->interpreters = walk->process->interpreters;
    walk->out->count = 0;
    bpf_loop(PYTHON_MAX_FRAMES, mode == PYTHON_COPY ? python_copy_frame : python_copy_other_frame,
             walk, 0);
    walk->out->is_cut = cursor->frame != 0;
    return cursor->hash;
}

static __always_inline __u64 python_stack_bytes(const struct python_stack *stack)
{
    __u64 count = READ_ONCE(stack->count);

    asm volatile("" : "+r"(count));
    return __builtin_offsetof(struct python_stack, frames) +
           (count < PYTHON_MAX_FRAMES ? count : PYTHON_MAX_FRAMES) * sizeof(struct python_frame);
}
