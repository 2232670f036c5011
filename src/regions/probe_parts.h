// SPDX-License-Identifier: GPL-2.0-or-later
// The steps by which probe.c fills a plan: find the file, then the function and its exits, or the
// USDT probe. They run on the thread that makes the plan.
#pragma once

#include "regions/probe_plan.h"
#include "symbols/elf/symbol_table.h"

// Sets the plan's file, layout, path and owner.
int probe_find_file(struct probe_plan *plan, const char *name, struct probe_targets targets,
                    struct error *error);
int probe_add_usdt(struct probe_plan *plan, const char *provider, const char *name, uint32_t role,
                   struct error *error);

struct code_range {
    uint64_t address;
    uint64_t size; // 0 if the symbol does not say
    bool is_entry; // else a part that the compiler split off
};

// All the code that goes by one name: overloads, versions, clones and cold parts.
struct probe_function {
    const char *name;
    struct symbol_table *tables[4]; // any may be NULL
    VECTOR(struct code_range) ranges;
};

// The function needs probe_function_deinit() whether this succeeds or not.
int probe_function_init(struct probe_function *function, const struct probe_plan *plan,
                        const char *name, struct error *error);
// What a stack calls it, if the linker has folded it with another; else NULL. The caller owns it.
const struct text *probe_function_shared_name(const struct probe_function *function);
void probe_function_deinit(struct probe_function *function);
int probe_add_exits(struct probe_plan *plan, const struct probe_function *function,
                    struct error *error);
