// SPDX-License-Identifier: GPL-2.0-or-later
// What perftop can be asked to do. Each subcommand is a file, and an entry in subcommand.c.
#pragma once

#include "options/options.h"

struct subcommand {
    const char *name; // NULL for the one that runs when none is named
    enum option_scope scope;
    const char *usage; // what follows the name
    const char *summary;
    const char *examples;
    size_t operand_count;
    bool operands_are_optional;
    bool watches; // the others run without the capabilities of perftop's file
    // Prints its own errors, and returns the exit status.
    int (*run)(const struct options *options);
};

extern const struct subcommand subcommand_watch;
extern const struct subcommand subcommand_why;
extern const struct subcommand subcommand_report;
extern const struct subcommand subcommand_diff;
extern const struct subcommand subcommand_stat;
extern const struct subcommand subcommand_doctor;

// Flushes standard output. Prints its own error, and returns the exit status.
int subcommand_flush(void);

// The whole program. arguments follow the program's name and end in NULL.
int subcommand_main(char *const *arguments);
