// SPDX-License-Identifier: GPL-2.0-or-later
// Reads another process's memory in the helper, since a page or the memory map can block for ever.
#pragma once

#include <stddef.h>

#include "symbols/files/helper.h"

#define MEMORY_RANGE_MAX_BYTES (32 << 10)

struct memory_range {
    uint64_t address;
    uint32_t size;
    bool is_read; // if not, `out` is zeroed
    void *out;
};

// Reads them in order. Returns 0, or a negative errno if the process could not be read at all.
int process_memory_read(struct helper *helper, pid_t pid, struct memory_range *ranges,
                        size_t count);
