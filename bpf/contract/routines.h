// SPDX-License-Identifier: GPL-2.0-or-later
// A routine is a place at which a thread waits again and again, and for about as long. User space
// learns them from captures. The kernel side sums each one's waits, and captures few of them.
#pragma once

#include <linux/types.h>

#define ROUTINES 4 // of one thread
// Of struct routine_record's total.
#define ROUTINE_UNIT_SHIFT 10

// Each has a quantum of its own, so that no kind of wait can crowd out the stacks of another.
enum pace {
    PACE_NEW,   // any wait that is no routine
    PACE_STALL, // a routine that is a stall, or that a chain of waits passes through
    PACE_MIXED, // one whose captures differ
    PACE_CALM,
    PACES,
};

// Of struct routine_setting's usual length.
#define ROUTINE_USUAL_UNIT_NS 32000

// Two callers with frames of one size wait at one place. A return address tells them apart.
struct routine_mark {
    __u16 word;  // of the stack, from 1 at its pointer; 0 if the routine has no mark
    __u16 value; // the low bits
};

// User space's.
struct routine_setting {
    __u32 place; // a hash of the user registers sp and ip, and of the state; 0 if unused
    struct routine_mark mark;
    __u16 usual; // a longer wait here is no routine
    __u8 pace;
};

struct routine_record {
    struct routine_setting setting;
    __u32 total; // of the waits that were left to chance; it wraps
};

// A thread's last routine wait that was left to chance.
struct routine_wait {
    __u64 start_ns;
    __u32 length_ns;
    __u8 routine; // 1 + its index; 0 if there has been none
};

struct routine_table {
    struct routine_wait last;
    struct routine_record routines[ROUTINES];
};
