// SPDX-License-Identifier: GPL-2.0-or-later
// Runs DWARF unwind programs with libunwind's remote API, one frame at a time. For the stacks
// thread.
#pragma once

#include "symbols/unwind/cfi_entry.h"
#include "symbols/unwind/rule.h"

struct cfi;

struct cfi *cfi_create(void);
void cfi_destroy(struct cfi *cfi);
// Fills in a new rule for the instruction at `address`.
void cfi_derive_rule(struct cfi *cfi, const struct cfi_entry *entry, uint64_t address,
                     struct unwind_rule *rule);

enum step {
    STEP_FAILED,
    STEP_OUTERMOST,
    STEP_TAKEN,
};

enum step cfi_step(struct cfi *cfi, const struct cfi_program *program,
                   const struct stack_memory *memory, const struct registers *callee,
                   struct registers *caller);
