// SPDX-License-Identifier: GPL-2.0-or-later
// What each instruction does to the flow of control, and whether the kernel can put a uprobe on it,
// on x86-64 and on arm64. Any thread may call these.
#pragma once

#include <stdbool.h>

#include "base/mem.h"
#include "bpf/contract/site.h"

enum flow {
    FLOW_ON,
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_JUMP,
    FLOW_BRANCH,   // a conditional jump
    FLOW_IMPORT,   // a jump through a fixed word, as to another file
    FLOW_INDIRECT, // a jump that may stay in the function or leave it
};

struct instruction {
    uint64_t address;
    uint64_t target; // of a jump or a branch
    uint64_t data;   // the address that it reads or takes; 0 for none
    enum flow flow;
    struct jump_operand jump;
};

struct listing {
    VECTOR(struct instruction) instructions;
};

// These append to the listing, and return how many of the bytes they understood.
size_t probe_decode_x86(const uint8_t *code, size_t size, uint64_t address, struct listing *out);
size_t probe_decode_arm64(const uint8_t *code, size_t size, uint64_t address, struct listing *out);

enum probing {
    PROBING_UNSAFE,
    PROBING_EMULATED,
    PROBING_STEPPED,
};

#define PROBE_JUDGED_BYTES 4

// What the kernel makes of a probe on the instruction that starts with that many bytes.
enum probing probe_judge_x86(const uint8_t *code);
enum probing probe_judge_arm64(const uint8_t *code);
bool probe_is_nop_x86(const uint8_t *code);
bool probe_is_nop_arm64(const uint8_t *code);

#ifdef __x86_64__
#define probe_decode probe_decode_x86
#define probe_judge probe_judge_x86
#define probe_is_nop probe_is_nop_x86
#else
#define probe_decode probe_decode_arm64
#define probe_judge probe_judge_arm64
#define probe_is_nop probe_is_nop_arm64
#endif
