// SPDX-License-Identifier: GPL-2.0-or-later
// Where the kernel's modules and BPF programs lie at present. kallsyms gives no sizes, and is too
// slow to read whenever one of them comes or goes. For the stacks thread.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/mem.h"

struct kernel_extent {
    uint64_t start;
    uint64_t size;
    uint64_t identity; // differs between two things that were loaded at one place
    bool is_module;
};

// All zeros is an empty list.
struct kernel_extents {
    VECTOR(struct kernel_extent) list;
};

// Replaces the list. BPF programs are in it only with CAP_SYS_ADMIN.
void kernel_extents_read(struct kernel_extents *extents);
// From a list in the format of /proc/modules.
void kernel_extents_add_modules(struct kernel_extents *extents, FILE *list);
const struct kernel_extent *kernel_extents_find(const struct kernel_extents *extents,
                                                uint64_t address);
