// SPDX-License-Identifier: GPL-2.0-or-later
// A stack while it is being unwound, and how a language runtime takes part. For the stacks thread.
#pragma once

#include "symbols/return_slots.h"
#include "symbols/trace.h"
#include "symbols/unwind/cfi.h"

// A frame's registers; 0 where they are unknown, and in a runtime's own frames.
struct frame_place {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
};

struct walked_stack {
    struct stack_memory memory;
    struct return_slots *slots; // may be NULL
    size_t slot_count;
    bool is_whole;
    size_t count;
    // Innermost first.
    struct trace_frame frames[TRACE_MAX_FRAMES];
    struct frame_place places[TRACE_MAX_FRAMES];
};

struct runtime_walker {
    // For a pc in generated code: adds its frames, and finds its caller. If it adds none and fails,
    // the code is not the runtime's. May be NULL.
    enum step (*step)(struct runtime_walker *walker, struct walked_stack *stack,
                      const struct registers *callee, bool is_return, struct registers *caller);
    // After the last step. False if the walk must be repeated.
    bool (*amend)(struct runtime_walker *walker, struct walked_stack *stack);
    bool has_frame_pointers; // they are what defines the runtime's frames, and so need no check
};

// The frame must last until the walk ends. A stack that is full loses its outermost frame.
void walked_stack_insert(struct walked_stack *stack, size_t index, const struct frame *frame);
// Says that this word of the stack helps to tell it from others.
void walked_stack_note_slot(struct walked_stack *stack, uint64_t address, uint64_t value);
