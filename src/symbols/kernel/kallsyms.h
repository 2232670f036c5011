// SPDX-License-Identifier: GPL-2.0-or-later
// Names of kernel addresses, from kallsyms and perf's records. One thread uses it at a time.
#pragma once

#include "symbols/kernel/dynamic_code.h"
#include "symbols/kernel/patched_text.h"

struct kernel_symbols;

// Reads nothing until the first lookup. path is NULL for /proc/kallsyms.
struct kernel_symbols *kernel_symbols_create(const char *path);
void kernel_symbols_destroy(struct kernel_symbols *symbols);
// Whether kallsyms gives addresses at all. This reads only its first lines.
bool kernel_symbols_available(struct kernel_symbols *symbols);
// Reads the list unless it has been read, as each lookup does. After a failure it tries again soon.
bool kernel_symbols_load(struct kernel_symbols *symbols);
// The function that holds the address, without suffixes such as ".isra.0"; "[kernel]" if unknown.
// The name is borrowed, and lasts until the symbols are destroyed.
const struct text *kernel_symbols_name(struct kernel_symbols *symbols, uint64_t address);
// Whether the address lies between the symbols __sched_text_start and __sched_text_end.
bool kernel_symbols_in_scheduler(struct kernel_symbols *symbols, uint64_t address);
// Whether the address is in the kernel's own code, and not in a module or a BPF program.
bool kernel_symbols_in_core(struct kernel_symbols *symbols, uint64_t address);

// How far an address in the kernel's own code lies from _stext, which is the same at every boot.
uint64_t kernel_symbols_offset(const struct kernel_symbols *symbols, uint64_t address);

// Names are from now on those of this moment. At first it is UINT64_MAX, the present.
void kernel_symbols_set_time(struct kernel_symbols *symbols, uint64_t time_ns);
// Takes over the reference to the record's name.
void kernel_symbols_announce(struct kernel_symbols *symbols, struct dynamic_code_record record);
// A BPF program has been loaded or unloaded.
void kernel_symbols_programs_changed(struct kernel_symbols *symbols);
// Records may be missing, so those that came before no longer count.
void kernel_symbols_note_gap(struct kernel_symbols *symbols);
struct patched_text *kernel_symbols_text(struct kernel_symbols *symbols);

// The start of the first function of that name in kallsyms, or 0.
uint64_t kernel_symbols_address(struct kernel_symbols *symbols, const char *name);
// The extent of the function that holds the address. False unless all of that is text at present.
bool kernel_symbols_function(struct kernel_symbols *symbols, uint64_t address, uint64_t *start,
                             uint64_t *size);
