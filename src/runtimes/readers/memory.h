// SPDX-License-Identifier: GPL-2.0-or-later
// A target's memory, read by pages. For the stacks thread.
//
// The target runs on and may be hostile, so any value can be anything. A read that fails gives
// zeros, which lets a chain of pointers be followed to its end and checked once.
#pragma once

#include <iconv.h>

#include "base/text.h"
#include "symbols/files/process_memory.h"

#define MEMORY_PAGES 32
#define MEMORY_PAGE_BYTES 4096
// A name is cut to this many characters.
#define MEMORY_MAX_NAME 400

// As process_memory_read().
typedef int memory_source(void *context, struct memory_range *ranges, size_t count);

struct memory_page {
    uint64_t number;
    uint8_t bytes[MEMORY_PAGE_BYTES];
};

struct target_memory {
    memory_source *source;
    void *context;
    double *allowance; // of calls to the source
    int error;         // why the process as a whole could not be read; 0 if it could
    unsigned failures; // rises with each read that fails
    size_t page_count;
    struct memory_page *pages;
    iconv_t to_utf8;
};

struct target_memory *memory_create(void);
// Accepts NULL.
void memory_destroy(struct target_memory *memory);
// Forgets all pages. Once the allowance is spent, reads fail with -EDQUOT.
void memory_begin(struct target_memory *memory, memory_source *source, void *context,
                  double *allowance);

bool memory_read(struct target_memory *memory, uint64_t address, void *out, size_t size);
// An unsigned number of 1 to 8 bytes.
uint64_t memory_number(struct target_memory *memory, uint64_t address, size_t size);
// Many small ranges at the cost of a few, as they are now.
void memory_gather(struct target_memory *memory, struct memory_range *ranges, size_t count);

static inline uint64_t memory_word(struct target_memory *memory, uint64_t address)
{
    return memory_number(memory, address, 8);
}

static inline int32_t memory_int(struct target_memory *memory, uint64_t address)
{
    return (int32_t)memory_number(memory, address, 4);
}

// False, with "", unless it ends within `size`.
bool memory_string(struct target_memory *memory, uint64_t address, char *out, size_t size);
// From Latin-1, UTF-16 or UTF-32, by the size of a unit. The caller owns it; NULL if it is empty or
// unreadable.
const struct text *memory_text(struct target_memory *memory, uint64_t address, uint64_t units,
                               size_t unit_size);
