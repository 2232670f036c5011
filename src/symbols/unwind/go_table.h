// SPDX-License-Identifier: GPL-2.0-or-later
// The function table of a Go program (1.18 and later), which stripping leaves in place. It gives
// names, and each function's frame size at every instruction. It is read from the file as needed.
// For the stacks thread.
#pragma once

#include "symbols/elf/exports.h"
#include "symbols/unwind/rule.h"

struct go_table {
    uint64_t function_count; // 0 if there is no usable table
    uint64_t text_address;
    // File offsets.
    uint64_t names;
    uint64_t pc_values;
    uint64_t functions;
    uint8_t instruction_size;
    uint8_t flags_at; // in a function's record
};

void go_table_read(const struct file *file, const struct elf_layout *layout, struct go_table *out);
// These are false if the address is in no Go function.
bool go_table_name(const struct go_table *table, const struct file *file, uint64_t address,
                   char *out, size_t size);
bool go_table_rule(const struct go_table *table, const struct file *file, uint64_t address,
                   struct unwind_rule *rule);
// One of the Go runtime's own functions, which come first.
bool go_table_find(const struct go_table *table, const struct file *file, const char *name,
                   struct symbol_extent *out);
