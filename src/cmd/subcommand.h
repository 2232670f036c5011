// SPDX-License-Identifier: GPL-2.0-or-later
// What perftop can be asked to do. Each subcommand is a file, and an entry in subcommand.c.
#pragma once

#include "cmd/options.h"

struct subcommand {
    const char *name; // NULL for the one that runs when none is named
    enum option_scope scope;
    const char *usage; // what follows the name
    const char *summary;
    const char *examples;
    size_t operand_count;
    // Prints its own errors, and returns the exit status.
    int (*run)(const struct options *options);
};

extern const struct subcommand subcommand_watch;
extern const struct subcommand subcommand_report;
extern const struct subcommand subcommand_diff;
extern const struct subcommand subcommand_stat;

// The whole program. arguments follow the program's name and end in NULL.
int subcommand_main(char *const *arguments);
