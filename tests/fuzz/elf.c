// SPDX-License-Identifier: GPL-2.0-or-later
// An ELF file: its headers, symbols, debug link, packed symbols, Go table and unwind data.
#include "symbols/module_cache.h"
#include "tests/fuzz/fuzz.h"

#define ADDRESSES 24

static void visit(struct module *module, uint64_t offset, const struct stack_memory *memory)
{
    const struct unwind_rule *rule = module_rule(module, offset, offset & 1);
    struct registers callee = {0}, caller;

    for (unsigned i = 0; i < ARCH_REGISTERS; i++)
        registers_set(&callee, i, memory->start + UINT64_C(8) * i);
    if (rule->program)
        cfi_step(module->context->cfi, rule->program, memory, &callee, &caller);
    rule_apply_moves(rule, memory, &callee, &caller);
    module_load_symbols(module, true);
    module_frame(module, offset);
    text_unref(module_data_name(module, offset));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct stack_memory memory = {0x7000, data, .size = size};
    struct module_cache modules;

    module_cache_init(&modules, 1);
    struct module *module = module_create(&modules.context, &(struct mapping){.path = "/none/a"});

    module_take_file(module, file_from_bytes(data, size));
    struct elf_range text = module->layout.parts[ELF_TEXT];

    visit(module, module->layout.parts[ELF_PLT].offset + 16, &memory);
    for (unsigned i = 0; i < ADDRESSES; i++)
        visit(module, text.offset + text.size / ADDRESSES * i, &memory);
    module_unref(module);
    module_cache_deinit(&modules);
    return 0;
}
