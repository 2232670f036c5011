// SPDX-License-Identifier: GPL-2.0-or-later
// All modules, by file identity, within a bound on their memory. For the stacks thread.
#pragma once

#include "symbols/module.h"

struct module_cache {
    struct module_context context;
    struct table by_inode;
    struct module *vdso;
    struct module *vdso_32;
    uint64_t vdso_32_hash;
    unsigned generation; // of the helper, when the modules were last checked against it
    uint64_t lost;       // times that mappings, or a mapped file, could not be read
};

void module_cache_init(struct module_cache *cache, unsigned workers);
void module_cache_deinit(struct module_cache *cache);
// Borrowed. NULL for memory that holds generated code. A file that cannot be found still has one.
struct module *module_cache_get(struct module_cache *cache, pid_t pid,
                                const struct mapping *mapping);
void module_cache_trim(struct module_cache *cache);
