// SPDX-License-Identifier: GPL-2.0-or-later
// Unwinds through a JVM's code cache: its interpreter, its compiled methods and its stubs.
#pragma once

#include "runtimes/readers/hotspot_methods.h"

#define HOTSPOT_MAX_CODE_HEAPS 4

struct code_heap {
    uint64_t start;
    uint64_t end;
    uint64_t segment_map;
    unsigned segment_shift;
};

// Set those of `methods`, and zero the rest.
struct hotspot_code {
    struct hotspot_methods methods;
    struct symbol_extent interpreter;
    uint64_t call_stub_return;
    struct code_heap heaps[HOTSPOT_MAX_CODE_HEAPS];
    struct table sites; // by pc
    size_t bytes;
};

// False until the JVM has generated its interpreter.
bool hotspot_code_init(struct hotspot_code *code);
void hotspot_code_deinit(struct hotspot_code *code);
// As those of struct runtime_walker.
enum step hotspot_code_step(struct hotspot_code *code, struct walked_stack *stack,
                            const struct registers *callee, bool is_return,
                            struct registers *caller);
bool hotspot_code_confirm(struct hotspot_code *code);
