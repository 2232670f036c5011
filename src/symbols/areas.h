// SPDX-License-Identifier: GPL-2.0-or-later
// A process's executable mappings, as disjoint address ranges. For the stacks thread.
//
// It is a copy-on-write treap, so a change takes logarithmic time and a fork constant time.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct area {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    struct module *module; // NULL for generated code
};

// What the loader added to the ELF addresses of the area's module.
bool area_load_bias(const struct area *area, uint64_t *bias);

// All zeros is an empty set.
struct areas {
    struct area_node *root;
};

struct areas areas_copy(const struct areas *areas);
void areas_deinit(struct areas *areas);
size_t areas_count(const struct areas *areas);
// Replaces whatever it overlaps, and calls module_use().
void areas_add(struct areas *areas, struct area area);
void areas_remove(struct areas *areas, uint64_t start, uint64_t end);
// The one that holds the address, or NULL. Borrowed until the next change.
const struct area *areas_find(const struct areas *areas, uint64_t address);
// The last one that starts at or below the address, or NULL. Borrowed until the next change.
const struct area *areas_floor(const struct areas *areas, uint64_t address);

// From the highest that starts at or below the address, downwards.
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is the name being declared.
#define AREAS_FOR_EACH_BELOW(item, areas, address)                                                 \
    for (const struct area *item = areas_floor((areas), (address)); item;                          \
         item = item->start ? areas_floor((areas), item->start - 1) : NULL)
// NOLINTEND(bugprone-macro-parentheses)
