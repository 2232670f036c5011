// SPDX-License-Identifier: GPL-2.0-or-later
// What the planning of a region's probes tells the probes themselves. The kernel side includes it.
#pragma once

#include <linux/types.h>

#define NO_REGISTER 0xff

// What a probe does. One with several roles takes them in this order.
enum site_role {
    SITE_END = 1, // of A..B
    SITE_BEGIN = 2,
    SITE_ENTER = 4,  // a function's first instruction
    SITE_REPEAT = 8, // a jump back to that
    SITE_LEAVE = 16, // a return, or a jump out of sight
    SITE_LEAVE_IF_FAR = 32,
    SITE_TRIAL = 64, // perftop's own, to time a probe
};

// Where an indirect jump goes: base + index * scale + displacement, or the word there.
struct jump_operand {
    __s32 displacement;
    __u8 base; // a word of pt_regs, or NO_REGISTER
    __u8 index;
    __u8 scale;
    __u8 in_memory;
    // The jump stays in its function if it goes less far than this.
    __u32 bytes_before;
    __u32 bytes_after;
};
