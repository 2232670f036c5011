// SPDX-License-Identifier: GPL-2.0-or-later
// Machine code as text. This is the one place that opens capstone. One thread at a time.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum machine {
    MACHINE_X86_64,
    MACHINE_ARM64,
};

#ifdef __x86_64__
#define MACHINE_NATIVE MACHINE_X86_64
#else
#define MACHINE_NATIVE MACHINE_ARM64
#endif

struct cs_insn;
struct disassembler;

// Fails if capstone is not installed. Every instruction is then unknown.
int disassembler_check(struct error *error);
struct disassembler *disassembler_create(enum machine machine);
void disassembler_destroy(struct disassembler *disassembler);
// The first instruction, with capstone's details, until the next call. NULL if it is unknown.
const struct cs_insn *disassembler_decode(struct disassembler *disassembler, const uint8_t *code,
                                          size_t size, uint64_t address);
// The size of an instruction that is unknown; 0 if even that is.
size_t disassembler_skip(const struct disassembler *disassembler, const uint8_t *code, size_t size);

struct disassembled {
    size_t size;     // 0 if even that is unknown
    char text[200];  // empty if it is not decoded
    uint64_t target; // of a direct branch or call; else 0
};

// The first instruction, in AT&T syntax on x86-64.
struct disassembled disassembler_describe(struct disassembler *disassembler, const uint8_t *code,
                                          size_t size, uint64_t address);
