// SPDX-License-Identifier: GPL-2.0-or-later
// The steps of making a plan, for the probe*.c files.
#pragma once

#include "regions/probe.h"
#include "symbols/elf/symbol_table.h"

// Sets the plan's file, layout, path and owner.
int probe_find_file(struct probe_plan *plan, const char *name, struct probe_targets targets,
                    struct error *error);
// Takes the site's address, roles, semaphore and jump. Two at one address become one.
int probe_add_site(struct probe_plan *plan, struct probe_site site, struct error *error);
int probe_add_usdt(struct probe_plan *plan, const char *provider, const char *name, uint32_t role,
                   struct error *error);

struct code_range {
    uint64_t address;
    uint64_t size; // 0 if the symbol does not say
    bool is_entry; // else a part that the compiler split off
};

// All the code that goes by one name: overloads, versions, clones and cold parts.
struct probe_function {
    const char *name;
    struct symbol_table *tables[4]; // any may be NULL
    VECTOR(struct code_range) ranges;
};

// The function needs probe_function_deinit() whether this succeeds or not.
int probe_function_init(struct probe_function *function, const struct probe_plan *plan,
                        const char *name, struct error *error);
void probe_function_deinit(struct probe_function *function);
int probe_add_exits(struct probe_plan *plan, const struct probe_function *function,
                    struct error *error);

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
