// SPDX-License-Identifier: GPL-2.0-or-later
// The cache of modules, by file identity, and its bounds on memory and open files.
#pragma once

#include "symbols/module.h"

struct modules {
    struct table by_inode;
    struct module *vdso;
    struct workers *workers;
    struct cfi *cfi;
    struct text_pool names;
    size_t open_files;
    size_t max_open_files;
    uint64_t now_ns; // as of the last mapping or trim
};

void modules_init(struct modules *modules, unsigned workers);
void modules_deinit(struct modules *modules);
// Borrowed. NULL for memory that holds generated code. A file that cannot be found still has one.
struct module *modules_get(struct modules *modules, pid_t pid, const struct mapping *mapping);
// Opens the module's file again if the bound closed it. False if it is gone.
bool modules_open_file(struct modules *modules, struct module *module);
void modules_trim(struct modules *modules);
