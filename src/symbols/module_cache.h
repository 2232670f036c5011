// SPDX-License-Identifier: GPL-2.0-or-later
// The cache of modules, by file identity, and its bounds on memory and open files.
#pragma once

#include "symbols/module.h"

struct modules {
    struct table by_inode;
    struct module *vdso;
    struct helper *helper; // NULL if files are opened by the thread that needs them
    unsigned generation;   // of the helper, when the modules were last checked against it
    struct workers *workers;
    struct file_cache *blocks;
    struct cfi *cfi;
    struct text_pool names;
    struct frame_pool frames;
    VECTOR(struct module *) open; // those with a file
    size_t max_open_files;
    uint64_t now_ns; // as of the last mapping, poll or trim
    uint64_t lost;   // times that mappings, or a mapped file, could not be taken in
};

void modules_init(struct modules *modules, unsigned workers);
void modules_deinit(struct modules *modules);
// Borrowed. NULL for memory that holds generated code. A file that cannot be found still has one.
struct module *modules_get(struct modules *modules, pid_t pid, const struct mapping *mapping);
// Opens the module's file if the bound closed it or an earlier try failed. False if it cannot.
bool modules_open_file(struct modules *modules, struct module *module);
void modules_trim(struct modules *modules);
