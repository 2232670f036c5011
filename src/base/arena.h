// SPDX-License-Identifier: GPL-2.0-or-later
// Many allocations that are freed together. All zeros is an empty arena. One thread at a time.
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *blocks;
    size_t free_bytes; // in the first block
    size_t bytes;      // handed out so far
};

// Zeroed, aligned to 8 bytes, and never NULL.
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));
void arena_deinit(struct arena *arena);

#define ARENA_NEW(arena, type, count) ((type *)arena_alloc((arena), (count), sizeof(type)))
