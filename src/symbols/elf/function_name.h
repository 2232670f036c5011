// SPDX-License-Identifier: GPL-2.0-or-later
// What a stack calls the code at an address. Any thread may call it.
#pragma once

#include "symbols/elf/symbol_table.h"

// The fuller one first; either may be NULL.
struct symbol_tables {
    struct symbol_table *items[2];
};

// Such as "ns::f", "read@plt", or "f [or g]" where the linker has folded equal functions into one.
// `file` is needed only for stubs, and may be NULL. The caller owns it; NULL if it has no name.
const struct text *function_name(const struct symbol_tables *tables, const struct file *file,
                                 const struct elf_layout *layout, uint64_t address);
