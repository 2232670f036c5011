// SPDX-License-Identifier: GPL-2.0-or-later
// The parts of a thread's stack that a copy from its stack pointer up does not reach.
#pragma once

#include <linux/types.h>

// On x86-64 a function may keep values this far below the stack pointer.
#define RED_ZONE_BYTES 128
#define FAR_WINDOW_BYTES 10240
#define FAR_RECORDS 448

// What a frame pointer points to.
struct frame_record {
    __u64 address;
    __u64 words[2]; // the caller's frame pointer, and the return address
};

// The goroutine that a thread of a Go program works for. All zeros for none.
struct goroutine_place {
    __u64 stack_start;
    __u64 stack_end;
    // Where it last left that stack for the thread's own.
    __u64 sp;
    __u64 pc;
};

// The kernel side's own: all that changes in its loops. Before Linux 6.7 the verifier checks only a
// loop's first pass, and would drop the code that later values on the stack lead to.
struct far_cursor {
    __u64 sp;
    __u64 end;  // of the stack
    __u64 next; // the frame record to read; 0 between chains
    __u64 g;
    __u64 machine;
    __u32 searched;
    __u32 chain_length;
};

// It ends after the last of its parts that is in use.
struct far_stack {
    struct far_cursor cursor;
    struct goroutine_place goroutine;
    __u64 window_start;
    __u32 window_bytes;
    __u16 record_count;
    __u16 is_go; // and the thread's goroutine, or that it has none, is known
    // The outer end of a deep stack, or the stack of a goroutine that the thread has left.
    __u8 window[FAR_WINDOW_BYTES];
    // Those between the copy and the window. Some may belong to no frame any more.
    struct frame_record records[FAR_RECORDS];
};
