// SPDX-License-Identifier: GPL-2.0-or-later
// Every option, for the parser and for --help. A new option is one entry in option_table.c.
#pragma once

#include "options/options.h"

struct option_type {
    const char *name;
    char letter;       // 0 for none
    unsigned scopes;   // of enum option_scope
    const char *value; // what help calls it; NULL for a flag
    const char *help;
    // The message need not name the option. NULL for a flag that only sets the bool at `flag`.
    int (*set)(struct options *options, const char *typed, struct error *error);
    size_t flag;
    bool keeps_blanks;                            // around its value
    void (*list_choices)(char *out, size_t size); // help ends with them; may be NULL
};

// In the order of help, NULL past the last.
const struct option_type *option_type_at(size_t index);
