// SPDX-License-Identifier: GPL-2.0-or-later
// One ELF symbol section, sorted by address at 16 bytes a symbol. A big string table stays in its
// file. Any thread may load a table; after that it does not change.
#pragma once

#include "symbols/elf/demangle.h"
#include "symbols/elf/layout.h"

struct symbol_table;

struct symbol_match {
    uint64_t address;
    uint64_t size;
    bool is_weak; // only for a visitor
    char name[SYMBOL_MAX_NAME];
};

// `part` is ELF_SYMTAB or ELF_DYNSYM. NULL if it has no function or variable.
struct symbol_table *symbol_table_load(struct file *file, const struct elf_layout *layout,
                                       enum elf_part part);
void symbol_table_destroy(struct symbol_table *table);
// What it counts for against the memory bound. An open file counts too, which bounds those.
size_t symbol_table_bytes(const struct symbol_table *table);
// The symbol whose extent holds the address, under the best of its names.
bool symbol_table_find(const struct symbol_table *table, uint64_t address,
                       struct symbol_match *out);

// It may overwrite the name.
typedef void symbol_visitor(void *context, struct symbol_match *symbol, bool is_ifunc);

// Each function under each of its names. The table may be NULL.
void symbol_table_visit_functions(const struct symbol_table *table, symbol_visitor *visit,
                                  void *context);
// Those that start at an address, if there are several; 64 at most.
void symbol_table_visit_aliases(const struct symbol_table *table, uint64_t address,
                                symbol_visitor *visit, void *context);
