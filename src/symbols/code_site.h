// SPDX-License-Identifier: GPL-2.0-or-later
// An instruction in a mapped file, and the machine code of the function around it, for annotate.
// Addresses are the file's own, as objdump prints them. For the stacks thread.
#pragma once

#include "base/error.h"
#include "symbols/module.h"
#include "symbols/space.h"

#define FUNCTION_MAX_BYTES (256 << 10)

// Where some code lies, whatever process runs it. All zeros is nowhere.
struct code_site {
    struct module *module; // NULL for generated code
    uint64_t offset;       // in its file
};

// Borrowed from the space. *generated is then the runtime's name for generated code, or NULL.
struct code_site code_site_find(struct space *space, uint64_t address,
                                const struct text **generated);
// A place that a stack has called by that name; one in that process if there is a choice.
struct code_site code_site_named(struct symbols *symbols, const char *name, pid_t pid);

// Starts to load the symbols of its file, if it has one. True until they are there.
bool code_site_is_loading(struct code_site site);

// For the rest, the site must have a module.

// Its ELF address; 0 if the file has no code there.
uint64_t code_site_address(struct code_site site);

struct function_text {
    uint64_t start;
    uint64_t size;
    uint8_t *bytes; // the caller frees them
};

// The function around the site.
int code_site_read_function(struct code_site site, struct function_text *out, struct error *error);
// What lies at an address of the same file, as "name" or "name+0xOFFSET". The caller owns it, and
// it is NULL if unknown.
const struct text *code_site_name_target(struct code_site site, uint64_t address);
