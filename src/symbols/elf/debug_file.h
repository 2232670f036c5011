// SPDX-License-Identifier: GPL-2.0-or-later
// The symbols that stripping moved out of a file. Any thread may call these.
#pragma once

#include "symbols/elf/symbol_table.h"

// From a file of the same build, found by build id or by .gnu_debuglink, under perftop's root and
// then under that of `pid`. `path` is the stripped file's. NULL if there is none.
struct symbol_table *debug_file_symbols(struct helper *helper, const struct file *file,
                                        const struct elf_layout *layout, const char *path,
                                        pid_t pid);
// From .gnu_debugdata, or NULL. *extra_bytes is the size of the unpacked file, which it may keep.
struct symbol_table *debug_data_symbols(const struct file *file, const struct elf_layout *layout,
                                        size_t *extra_bytes);
