// SPDX-License-Identifier: GPL-2.0-or-later
// Names kernel stacks, and makes those from the two ways of taking one alike.
#pragma once

#include "bpf/contract/shared.h"
#include "model/frame.h"

#define MAX_SCHEDULER_FRAMES 8

struct kernel_stack {
    // Outermost first. The iterator cannot see the scheduler's own functions, so none has them.
    const struct frame *frames[CAPTURE_KERNEL_FRAMES];
    size_t count;
    const struct frame *scheduler_frames[MAX_SCHEDULER_FRAMES]; // clues to the reason
    size_t scheduler_count;
    const char *interrupt; // as why_interrupted() names it; NULL for none
    size_t interrupt_start;
};

struct kernel_stacks {
    struct kernel_symbols *symbols;
    bool available;
    const struct frame *unresolved;
    const struct text *build_id;
    struct frame_pool frames;
    struct table cache;
};

void kernel_stacks_init(struct kernel_stacks *stacks);
void kernel_stacks_deinit(struct kernel_stacks *stacks);
// Loads the symbols now, not at the first stack.
void kernel_stacks_warm(struct kernel_stacks *stacks);
// False if kallsyms hides its addresses, or could not be read yet.
bool kernel_stacks_have_names(struct kernel_stacks *stacks);
// For an address within an instruction. It lasts until deinit.
const struct frame *kernel_stacks_frame(struct kernel_stacks *stacks, uint64_t address);
// The result lasts until the next call; the frames in it, until deinit.
const struct kernel_stack *kernel_stacks_name(struct kernel_stacks *stacks, const __u64 *addresses,
                                              size_t count);
// From names, innermost first, each ending in a line feed.
struct kernel_stack kernel_stacks_of_names(struct kernel_stacks *stacks, const char *names);
// How many of the first addresses belong to an interrupt that landed at the end of a switch. All of
// them, if it landed elsewhere.
size_t kernel_stacks_count_interrupt_frames(struct kernel_stacks *stacks, const __u64 *addresses,
                                            size_t count);
// Takes the scheduler's frames from the first words of a sleeping thread's kernel stack.
void kernel_stacks_find_scheduler_frames(struct kernel_stacks *stacks, const __u64 *words,
                                         size_t count, struct kernel_stack *stack);
