// SPDX-License-Identifier: GPL-2.0-or-later
// Names of kernel addresses, from kallsyms. One thread uses it at a time.
#pragma once

#include "base/text.h"

struct kernel_symbols;

// Reads nothing until the first lookup. path is NULL for /proc/kallsyms.
struct kernel_symbols *kernel_symbols_create(const char *path);
void kernel_symbols_destroy(struct kernel_symbols *symbols);
// Whether kallsyms gives addresses at all. This reads only its first lines.
bool kernel_symbols_available(struct kernel_symbols *symbols);
// The function that holds the address, without suffixes such as ".isra.0"; "[kernel]" if unknown.
// The name is borrowed, and lasts until the symbols are destroyed.
const struct text *kernel_symbols_name(struct kernel_symbols *symbols, uint64_t address);
// Whether the address lies between the symbols __sched_text_start and __sched_text_end.
bool kernel_symbols_in_scheduler(struct kernel_symbols *symbols, uint64_t address);
// Whether the address is in the kernel's own code, and not in a module or a BPF program.
bool kernel_symbols_in_core(struct kernel_symbols *symbols, uint64_t address);
