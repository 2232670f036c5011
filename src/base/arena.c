// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/arena.h"

#include <stdint.h>
#include <string.h>

#include "base/mem.h"

#define BLOCK_BYTES ((size_t)32 * 1024)

struct arena_block {
    struct arena_block *next;
    uint64_t words[];
};

static struct arena_block *add_block(struct arena_block **link, size_t bytes)
{
    struct arena_block *block = mem_alloc(1, sizeof(*block) + bytes);

    block->next = *link;
    *link = block;
    return block;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;

    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        mem_exhausted();
    bytes = (bytes + 7) & ~(size_t)7;
    arena->bytes += bytes;
    // A large request gets its own block, behind the one that is being filled.
    if (bytes > BLOCK_BYTES / 4)
        return add_block(arena->blocks ? &arena->blocks->next : &arena->blocks, bytes)->words;
    if (!arena->blocks || bytes > arena->free_bytes) {
        add_block(&arena->blocks, BLOCK_BYTES);
        arena->free_bytes = BLOCK_BYTES;
    }
    arena->free_bytes -= bytes;
    return (char *)arena->blocks->words + arena->free_bytes;
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = arena_alloc(arena, count, size);

    return count ? memcpy(copy, items, count * size) : copy;
}

void arena_deinit(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;

        free(arena->blocks);
        arena->blocks = next;
    }
    arena->free_bytes = arena->bytes = 0;
}
