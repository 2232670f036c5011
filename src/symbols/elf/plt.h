// SPDX-License-Identifier: GPL-2.0-or-later
// Which function a stub of the procedure linkage table leads to. Any thread may call it.
#pragma once

#include "symbols/elf/symbol_table.h"

// False unless the address is in such a stub. *out has a name, or else the address of the IFUNC
// that picks the function.
bool plt_find_target(const struct file *file, const struct elf_layout *layout, uint64_t address,
                     struct symbol_match *out);
