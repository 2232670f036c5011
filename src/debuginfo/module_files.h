// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the files of one module: its own, and those with its symbols and its DWARF. Any call may
// block for ever, so this is for a reader process.
#pragma once

#include <elfutils/libdw.h>

#include "debuginfo/debuginfod.h"
#include "debuginfo/protocol.h"
#include "symbols/elf/layout.h"

struct elf_file {
    struct file *file; // NULL for none
    struct elf_layout layout;
    bool is_foreign; // it lies under another root, as in a container
};

struct module_files {
    const struct reader_job *job;
    char *const *places; // of the user's choice: directories or files. NULL ends them
    fetch_progress *progress;

    struct elf_file own, symbols, dwarf;
    int root; // of the job's process, or -1
    enum lack lack;
    bool is_fetched;
    bool saw_other_build; // under its name, in one of the places
};

// Set the first group, and zero the rest. It reads no DWARF, and may need privileges.
void module_files_find(struct module_files *files);
// With the file that dwz has moved common parts to. NULL, and `lack`, if either is missing.
Dwarf *module_files_open_dwarf(struct module_files *files);
