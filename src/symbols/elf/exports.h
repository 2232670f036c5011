// SPDX-License-Identifier: GPL-2.0-or-later
// Finds an exported symbol by name, through the file's own hash table. Any thread may call it.
#pragma once

#include "symbols/elf/layout.h"

// Among the symbols that give a runtime away, this stands for Go's function table.
#define MARK_OF_GO ".gopclntab"

struct symbol_extent {
    uint64_t address;
    uint64_t size;
};

// False unless the file defines it.
bool elf_find_export(const struct file *file, const struct elf_layout *layout, const char *name,
                     struct symbol_extent *out);
