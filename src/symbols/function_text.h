// SPDX-License-Identifier: GPL-2.0-or-later
// The text of functions in mapped files. Addresses are the file's own, as objdump prints them.
#pragma once

#include "base/error.h"
#include "symbols/symbols.h"

#define FUNCTION_MAX_BYTES (256 << 10)

struct module;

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
// While a site is held, its file can be read even after its process has gone.
void code_site_hold(struct code_site site);
void code_site_release(struct code_site site);

// Starts to load the symbols of its file, if it has one. True until they are there.
bool code_site_is_loading(struct code_site site);

// The rest need a module. When it was last mapped or in a stack.
uint64_t code_site_used_ns(struct code_site site);
const char *code_site_path(struct code_site site);
// As in a stack, and borrowed until the next trim.
const struct text *code_site_name(struct code_site site);
// Whether that name is final.
bool code_site_has_name(struct code_site site);
// Its address; 0 if the file has no code there.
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
