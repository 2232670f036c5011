// SPDX-License-Identifier: GPL-2.0-or-later
// A function's DWARF instructions, through the checks and then through libunwind.
#include "symbols/unwind/cfi.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct cfi_entry entry = {.size = 256, .code_alignment = 1, .data_alignment = -8};
    struct stack_memory memory = {0, data, .size = size};
    struct registers callee = {.known = UINT64_MAX}, caller;
    struct cfi *cfi = cfi_create();
    struct unwind_rule *rule = rule_create();

    entry.return_column = ARCH_RETURN_COLUMN ^ cursor_u8(&input);
    entry.instructions = input;
    cfi_derive_rule(cfi, &entry, 100, rule);
    if (rule->program)
        cfi_step(cfi, rule->program, &memory, &callee, &caller);
    rule_apply_moves(rule, &memory, &callee, &caller);
    rule_destroy(rule);
    cfi_destroy(cfi);
    return 0;
}
