// SPDX-License-Identifier: GPL-2.0-or-later
// Bounds-checked reading of binary data, for every parser.
//
// A read past the end gives zeros and sets `failed`, which stays set: read a whole record, then
// check once. Integers are little-endian.
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    return (struct cursor){.at = data, .left = size};
}

// The next `size` bytes, in place; NULL if there are fewer.
static inline const void *cursor_take(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor->at;

    if (cursor->failed || size > cursor->left) {
        cursor->failed = true;
        cursor->left = 0;
        return NULL;
    }
    if (size)
        cursor->at += size;
    cursor->left -= size;
    return start;
}

static inline uint64_t cursor_integer(struct cursor *cursor, size_t size)
{
    const void *bytes = cursor_take(cursor, size);
    uint64_t value = 0;

    if (bytes)
        memcpy(&value, bytes, size);
    return le64toh(value);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return cursor_integer(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return cursor_integer(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return cursor_integer(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_integer(cursor, 8);
}

// Unsigned LEB128.
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    cursor_take(cursor, UINT64_MAX);
    return 0;
}

// A string that ends in NUL inside the data; "" if it does not.
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
    const char *string = cursor_take(cursor, length + 1);

    return string ? string : "";
}
