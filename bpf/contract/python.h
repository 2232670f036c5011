// SPDX-License-Identifier: GPL-2.0-or-later
// CPython keeps its frames on the heap, where they change as soon as the thread runs on. So the
// kernel side copies their addresses along with a stack, and user space names them later.
#pragma once

#include <linux/types.h>

#define PYTHON_MAX_FRAMES 256
#define PYTHON_PROCESSES 4096
#define PYTHON_THREADS 16384
// In a frame's `code`: the rest is an address in the native frame that runs the frames before it.
#define PYTHON_ENTRY 1
// From 3.12 on, a frame with this owner or a higher one only marks such an entry.
#define PYTHON_OWNED_BY_C 3
#define PYTHON_STRING_HASH 24

// Offsets in CPython's structures.
struct python_layout {
    __u16 next_interpreter;
    __u16 first_thread;
    __u8 minor; // of the version
    // Of a thread's state. In 3.11 and 3.12, `current` leads to a record on the native stack.
    __u8 next_thread;
    __u8 thread_id;
    __u8 current;
    // Of that record.
    __u8 frame_in_record;
    __u8 previous_record;
    // Of a frame.
    __u8 code;
    __u8 previous;
    __u8 instruction; // an index before 3.11, and then a pointer into the code
    __u8 entry_flag;
    __u8 frame_bytes;
    // Of a code object.
    __u8 file;
    __u8 name; // without its class, and so interned and hashed
    __u8 first_line;
};

struct python_process {
    __u64 interpreters; // the address of the head of their list
    __s32 pid;
    struct python_layout layout;
};

// A collision costs frames until user space has put the process back, or a search for the thread.
struct python_tables {
    struct python_process processes[PYTHON_PROCESSES]; // by pid; user space's, but for forks
    __u64 thread_states[PYTHON_THREADS];               // by slot
};

struct python_frame {
    __u64 code;
    __u32 instruction; // that index, or the pointer's distance from `code`
    __u32 check;
};

// It ends after `count` frames.
struct python_stack {
    __u64 interpreters; // as the kernel side was told
    __u64 thread_state;
    __u64 outermost; // the address of that frame
    __u32 count;
    __u32 is_cut;
    struct python_frame frames[PYTHON_MAX_FRAMES]; // innermost first
};

// Tells a code object from an earlier one at its address, whose name may have had the same too.
static inline __u32 python_check(__u64 name_hash, __u64 file, __u32 first_line)
{
    return (__u32)name_hash ^ (__u32)(file >> 3) ^ first_line << 20;
}

static inline __u32 python_instruction(const struct python_layout *layout, __u64 code, __u64 word)
{
    return layout->minor < 11 ? word : word - code;
}

static inline int python_has_records(const struct python_layout *layout)
{
    return layout->minor == 11 || layout->minor == 12;
}
