// SPDX-License-Identifier: GPL-2.0-or-later
// What stripping moved out of a file. Any thread may call these.
#pragma once

#include "symbols/elf/symbol_table.h"

struct debug_query {
    struct helper *helper;
    const struct file *file;         // the stripped one; NULL if only its build id is at hand
    const struct elf_layout *layout; // its own, or one with that build id alone
    const char *path;                // its own
    pid_t pid;                       // that maps it, or 0
    enum elf_part wanted;            // ELF_PARTS for none in particular
    off_t
        max_checksummed_bytes; // without a build id, all of a candidate is read; 0 for the default
};

// A file of the same build that has the wanted part, with its layout. It is found by build id or by
// .gnu_debuglink, under perftop's root and then under that of the process. NULL if there is none.
struct file *debug_file_open(const struct debug_query *query, struct elf_layout *out);
// The same at one path under perftop's root.
struct file *debug_file_open_at(const struct debug_query *query, const char *path,
                                struct elf_layout *out);
// The symbols of such a file, or NULL.
struct symbol_table *debug_file_symbols(struct debug_query query);
// From .gnu_debugdata, or NULL. *extra_bytes is the size of the unpacked file, which it may keep.
struct symbol_table *debug_data_symbols(const struct file *file, const struct elf_layout *layout,
                                        size_t *extra_bytes);
// Where under a directory such as /usr/lib/debug that build's file is. The caller frees it.
char *debug_file_path(const char *directory, const struct elf_layout *layout);
