// SPDX-License-Identifier: GPL-2.0-or-later
// The names and lines of a JVM's methods.
//
// Classes are unloaded and compiled code is freed, and their addresses are used again. So whatever
// is kept has witnesses: words of the JVM's memory that stay as they are for as long as it is true.
#pragma once

#include "base/mem.h"
#include "runtimes/readers/hotspot_layout.h"

struct witness {
    uint64_t address; // 0 for none
    uint64_t value;
};

struct evidence {
    struct witness witnesses[2];
    uint64_t confirmed_ns; // UINT64_MAX while it is in the list of those to confirm
    bool is_refuted;
};

struct hotspot_method {
    struct evidence evidence;
    const struct text *name;
    const struct text *file;
    uint64_t code; // the address of its bytecode
    size_t code_size;
    size_t lines_size;
    uint8_t lines[];
};

// Set `reader` and `layout`, and zero the rest.
struct hotspot_methods {
    const struct runtime_reader *reader;
    const struct hotspot_layout *layout;
    struct table by_address;
    size_t bytes;
    VECTOR(struct evidence *) unconfirmed;
};

void hotspot_methods_deinit(struct hotspot_methods *methods);
// NULL if there is no method at that address.
const struct hotspot_method *hotspot_methods_find(struct hotspot_methods *methods,
                                                  uint64_t address);
// A NULL method is one that is gone. An index past its bytecode has no line.
const struct frame *hotspot_method_frame(const struct hotspot_methods *methods,
                                         const struct hotspot_method *method, uint64_t index,
                                         bool inlined);

struct witness hotspot_witness(const struct hotspot_methods *methods, uint64_t address);
// For what has just been used: it is to be confirmed, unless it was since the stack was copied.
void hotspot_rely_on(struct hotspot_methods *methods, struct evidence *evidence);
// Looks at all of those at once. False if any is refuted.
bool hotspot_confirm(struct hotspot_methods *methods);

// The line of the bytecode at `index`; 0 if the table has none.
uint32_t hotspot_find_line(struct cursor table, unsigned major_version, uint64_t index);
