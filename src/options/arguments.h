// SPDX-License-Identifier: GPL-2.0-or-later
// Takes a command line apart, by the table of options.
#pragma once

#include "options/options.h"

struct option_type {
    const char *name;
    char letter;       // 0 for none
    unsigned scopes;   // of enum option_scope
    const char *value; // what help calls it; NULL for a flag
    const char *help;
    // The message need not name the option. NULL for a FLAG() or a COUNT().
    int (*set)(struct options *options, const char *typed, struct error *error);
    size_t member;     // the offset of a flag's bool, or of a count's uint64_t
    uint64_t max;      // of a count
    bool keeps_blanks; // around its value
    void (*list_choices)(char *out, size_t size); // help ends with them; may be NULL
};

int arguments_parse(struct options *options, const struct option_type *types, size_t type_count,
                    enum option_scope scope, char *const *arguments, struct error *error);
