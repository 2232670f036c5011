// SPDX-License-Identifier: GPL-2.0-or-later
// How to get from the registers at one instruction to those of its caller. A rule does not depend
// on where the module is loaded, so it is worked out once and serves every process. For the stacks
// thread.
#pragma once

#include <stddef.h>
#include <string.h>

#include "bpf/contract/far_stack.h"
#include "symbols/elf/arch.h"

// From RULE_INFERRED on, the caller's pc counts only if it follows a call.
enum rule_kind {
    RULE_STOP,          // the caller cannot be known
    RULE_OUTERMOST,     // there is no caller
    RULE_MOVES,         // apply the moves
    RULE_CLONE,         // outermost in the new thread; the moves in its parent
    RULE_PROGRAM,       // run the DWARF program, whose expressions no moves can stand for
    RULE_INFERRED,      // moves that were worked out from the code, which no table covers
    RULE_FRAME_POINTER, // not even that could be done
    // Go's runtime leaves a goroutine's stack for the thread's own.
    RULE_GO_SYSTEM_STACK, // apply the moves where the goroutine left its stack
    RULE_GO_C_CALL,       // the same, unless the thread's stack was in use before
    RULE_GO_GROWTH,       // the caller is where the goroutine left its stack
    RULE_GO_VDSO,         // apply the moves, which go by the frame pointer
};

enum move_kind {
    MOVE_VALUE, // base + offset
    MOVE_LOAD,  // the word at base + offset
    MOVE_LOST,
};

// All moves read the old registers. A register with no move keeps its value.
struct rule_move {
    uint8_t kind;
    uint8_t target;
    uint8_t base;
    int32_t offset;
};

struct unwind_rule {
    enum rule_kind kind;
    bool is_signal_return; // the caller was interrupted, and made no call
    bool follows_call;
    uint8_t move_count;
    struct cfi_program *program; // owned
    struct rule_move moves[];
};

// With room for a move of every register.
struct unwind_rule *rule_create(void);
// Gives back the unused room.
struct unwind_rule *rule_shrink(struct unwind_rule *rule);
void rule_destroy(struct unwind_rule *rule);
void rule_add(struct unwind_rule *rule, enum move_kind kind, unsigned target, unsigned base,
              int32_t offset);
// Adds the moves of a function that has not touched the stack.
void rule_add_leaf(struct unwind_rule *rule);

// The copied parts of a stack.
struct stack_memory {
    uint64_t start;
    const uint8_t *bytes;
    size_t size;
    const uint8_t *red_zone;     // the RED_ZONE_BYTES below `start`; may be NULL
    const struct far_stack *far; // may be NULL
    bool is_32_bit;              // its words are
};

bool stack_memory_read_elsewhere(const struct stack_memory *memory, uint64_t address,
                                 uint64_t *out);

static inline bool stack_memory_read(const struct stack_memory *memory, uint64_t address,
                                     uint64_t *out)
{
    if (memory->is_32_bit || memory->size < sizeof(*out) ||
        address - memory->start > memory->size - sizeof(*out))
        return stack_memory_read_elsewhere(memory, address, out);
    memcpy(out, memory->bytes + (address - memory->start), sizeof(*out));
    return true;
}

void rule_apply_moves(const struct unwind_rule *rule, const struct stack_memory *memory,
                      const struct registers *callee, struct registers *caller);
