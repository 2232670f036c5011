// SPDX-License-Identifier: GPL-2.0-or-later
// Source lines and inlined calls, through libdw. It trusts its input, so only a reader process may
// use this.
#pragma once

#include <elfutils/libdw.h>

#include "base/mem.h"
#include "base/table.h"

#define MAX_INLINED_DEPTH 64

// Its strings are libdw's, and may be NULL.
struct source_place {
    const char *function;  // of an inlined one, and possibly mangled
    const char *directory; // of the compilation, if the file's name is relative
    const char *file;
    uint32_t line;
};

typedef VECTOR(struct die_range) die_ranges;

struct dwarf_lines {
    die_ranges units;
    struct table functions; // die_ranges, by the address of their unit's data
    bool lacks_split_unit;  // some lookup has needed a .dwo file that is missing
};

void dwarf_lines_init(struct dwarf_lines *lines, Dwarf *dwarf);
// The place in the function that holds the address, and then in each one that is inlined there.
// Returns how many; 0 if that is unknown.
size_t dwarf_lines_find(struct dwarf_lines *lines, uint64_t address,
                        struct source_place out[MAX_INLINED_DEPTH]);
