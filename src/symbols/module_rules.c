// SPDX-License-Identifier: GPL-2.0-or-later
// A module's unwind rules: from its tables, or else from its code.
#include "symbols/module.h"

#include "symbols/elf/debug_file.h"
#include "symbols/unwind/cfi_program.h"
#include "symbols/unwind/inference.h"

#define LOADER_START_BYTES 128
#define PROGRAM_START_BYTES 32
// Larger files take too long for the thread that unwinds to wait for them.
#define MAX_AWAITED_FILE_BYTES (64 << 20)

// Where a program begins. glibc's loader and musl give these few instructions no unwind data.
static bool is_start(const struct module *module, uint64_t address, bool is_return)
{
    uint64_t distance = address - module->layout.entry;

    if (!strncmp(module_base_name(module), "ld-", 3))
        return distance < LOADER_START_BYTES;
    // A library's entry point is only the start of its code.
    return is_return && distance < PROGRAM_START_BYTES && !strstr(module_base_name(module), ".so");
}

static size_t read_code(void *context, uint64_t address, uint8_t *out, size_t size)
{
    const struct module *module = context;
    const struct elf_segment *segment = elf_layout_segment(&module->layout, address);

    if (!segment || !segment->executable)
        return 0;
    return file_read_some(module->file, elf_layout_offset(&module->layout, address), out, size);
}

static uint64_t function_end(void *module, uint64_t address)
{
    struct symbol_match function;

    return module_find_symbol(module, address - 1, &function) && function.size
               ? function.address + function.size
               : 0;
}

static void add_inferred_move(struct unwind_rule *rule, unsigned target,
                              struct inferred_value value)
{
    static const unsigned numbers[] = {
        [FRAME_SP] = ARCH_SP, [FRAME_FP] = ARCH_FP, [FRAME_LINK] = ARCH_RETURN_COLUMN};

    if (value.base == FRAME_OTHER)
        rule_add(rule, MOVE_LOST, target, 0, 0);
    else
        rule_add(rule, value.is_loaded ? MOVE_LOAD : MOVE_VALUE, target, numbers[value.base],
                 (int32_t)value.offset);
}

static bool infer_rule(struct module *module, uint64_t address, bool is_return,
                       struct unwind_rule *rule)
{
    const struct inference inference = {MACHINE_NATIVE,      read_code, module,
                                        address + is_return, is_return, function_end};
    struct symbol_match function;
    struct inferred_frame frame;

    if (module->layout.is_32_bit)
        return false;
    module_load_symbols(module, module->status.st_size <= MAX_AWAITED_FILE_BYTES);
    if (!infer_from_epilogue(&inference, &frame)) {
        // A function's cold part is entered with its frame already made.
        if (!module_find_symbol(module, address, &function) || strstr(function.name, ".cold") ||
            !infer_from_prologue(&inference, function.address, &frame))
            return false;
    }
    add_inferred_move(rule, ARCH_PC, frame.pc);
    add_inferred_move(rule, ARCH_SP, frame.sp);
    add_inferred_move(rule, ARCH_FP, frame.fp);
    return true;
}

static void read_debug_frame(struct module *module)
{
    const struct debug_query query = {module->context->helper, module->file, &module->layout,
                                      module->mapping.path,    module->pid,  ELF_DEBUG_FRAME,
                                      MAX_AWAITED_FILE_BYTES};
    struct elf_layout layout;
    struct file *other =
        module->layout.parts[ELF_DEBUG_FRAME].size ? NULL : debug_file_open(&query, &layout);

    cfi_section_read(&module->debug_frame, other ?: module->file, other ? &layout : &module->layout,
                     ELF_DEBUG_FRAME);
    file_unref(other);
}

static enum eh_frame_result find_entry(struct module *module, uint64_t address,
                                       struct cfi_entry *out)
{
    enum eh_frame_result result =
        eh_frame_find(module->file, &module->layout, &module->eh_frame, address, out);

    if (result != EH_FRAME_NONE)
        return result;
    if (!module->debug_frame.is_read)
        read_debug_frame(module);
    return cfi_section_find(&module->debug_frame, address, out) ? EH_FRAME_FOUND : EH_FRAME_NONE;
}

static void derive_from_tables_or_code(struct module *module, uint64_t address, bool is_return,
                                       struct unwind_rule *rule)
{
    struct cfi_entry entry;

    if (go_table_rule(&module->go, module->file, address, rule))
        return;

    enum eh_frame_result result = find_entry(module, address, &entry);
    if (result == EH_FRAME_FOUND) {
        cfi_derive_rule(module->context->cfi, &entry, address, rule);
        cfi_entry_deinit(&entry);
    } else if (result == EH_FRAME_NONE && is_start(module, address, is_return)) {
        rule->kind = RULE_OUTERMOST;
    } else if (result == EH_FRAME_NONE) {
        rule->kind =
            infer_rule(module, address, is_return, rule) ? RULE_INFERRED : RULE_FRAME_POINTER;
    }
}

static void derive_rule(struct module *module, uint64_t offset, bool is_return,
                        struct unwind_rule *rule)
{
    uint8_t window[2 * ARCH_CODE_REACH];
    const uint8_t *code = window + ARCH_CODE_REACH;
    uint64_t address;

    if (!elf_layout_code_address(&module->layout, offset - is_return, &address))
        return;
    file_read_some(module->file, offset - ARCH_CODE_REACH, window, sizeof(window));
    rule->follows_call = arch_follows_call(code);
    // Signal trampolines and clone() have no dependable unwind data, so they are matched by code.
    if (arch_is_signal_return(code)) {
        rule->kind = RULE_MOVES;
        rule->is_signal_return = true;
        for (unsigned i = 0; i < ARCH_REGISTERS; i++)
            rule_add(rule, MOVE_LOAD, i, ARCH_SP, arch_signal_slot(i));
    } else if (!is_return && arch_is_in_clone(code)) {
        rule->kind = RULE_CLONE;
        rule_add_leaf(rule);
    } else if (is_return && arch_ends_thread(code)) {
        rule->kind = RULE_OUTERMOST;
    } else {
        derive_from_tables_or_code(module, address, is_return, rule);
    }
}

const struct unwind_rule *module_rule(struct module *module, uint64_t offset, bool is_return)
{
    static const struct unwind_rule stop = {.kind = RULE_STOP};
    uint64_t key = offset << 1 | is_return;
    struct unwind_rule *rule = table_get(&module->rules, key);

    module->used_ns = module->context->now_ns;
    if (rule)
        return rule;
    if (!module_open_elf(module))
        return &stop;
    unsigned failures = file_failures();
    bool had_eh_frame = module->eh_frame.is_read, had_debug_frame = module->debug_frame.is_read;

    rule = rule_create();
    derive_rule(module, offset, is_return, rule);
    if (!file_is_intact(module->file) || file_failures() != failures) {
        if (!had_eh_frame && file_failures() != failures)
            cfi_section_deinit(&module->eh_frame);
        if (!had_debug_frame && file_failures() != failures)
            cfi_section_deinit(&module->debug_frame);
        rule_destroy(rule);
        return &stop;
    }
    rule = rule_shrink(rule);
    table_add(&module->rules, key, rule);
    module->cached_bytes += MODULE_ENTRY_BYTES + sizeof(*rule) +
                            rule->move_count * sizeof(struct rule_move) +
                            (rule->program ? rule->program->size : 0);
    // Start now: a debug file is looked for under the process's root, which goes when it exits.
    module_load_symbols(module, false);
    return rule;
}
