// SPDX-License-Identifier: GPL-2.0-or-later
// What one instruction does to the registers that unwinding needs, and where control goes from it.
// One thread at a time.
#pragma once

#include "symbols/elf/disassembly.h"

#define MAX_EFFECTS 4

enum frame_register {
    FRAME_SP,
    FRAME_FP,
    FRAME_LINK,  // arm64's return address
    FRAME_OTHER, // any register that is not followed
};

enum effect_kind {
    EFFECT_ADD,   // operand = base + offset
    EFFECT_LOAD,  // operand = the word at base + offset
    EFFECT_STORE, // the word at base + offset = operand
};

struct effect {
    enum effect_kind kind;
    enum frame_register operand;
    enum frame_register base;
    int64_t offset;
};

enum instruction_flow {
    FLOW_END, // a trap, a jump to an unknown place, or no known instruction
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_JUMP,
    FLOW_BRANCH,
    FLOW_RETURN, // or a tail call to another file
};

struct effects {
    enum instruction_flow flow;
    size_t size; // of the instruction
    uint64_t target;
    size_t count;
    struct effect items[MAX_EFFECTS]; // in order
};

// Of the first instruction. `machine` is the disassembler's.
struct effects effects_decode(struct disassembler *disassembler, enum machine machine,
                              const uint8_t *code, size_t size, uint64_t address);
