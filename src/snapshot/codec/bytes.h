// SPDX-License-Identifier: GPL-2.0-or-later
// A growing run of bytes, the counterpart of base/cursor.h. All zeros is an empty one.
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "base/mem.h"

struct bytes {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

static inline void bytes_deinit(struct bytes *bytes)
{
    free(bytes->data);
    *bytes = (struct bytes){0};
}

static inline void bytes_shrink(struct bytes *bytes)
{
    if (!bytes->size) {
        bytes_deinit(bytes);
        return;
    }
    bytes->capacity = bytes->size;
    bytes->data = mem_resize(bytes->data, bytes->capacity, 1);
}

// Where `more` bytes can be put. The caller adds to `size` what it uses.
static inline uint8_t *bytes_reserve(struct bytes *bytes, size_t more)
{
    if (!bytes->data || more > bytes->capacity - bytes->size) {
        bytes->capacity = MAX(bytes->size + more, bytes->capacity + bytes->capacity / 2 + 64);
        bytes->data = mem_resize(bytes->data, bytes->capacity, 1);
    }
    return bytes->data + bytes->size;
}

static inline void bytes_put(struct bytes *bytes, const void *data, size_t size)
{
    if (size)
        memcpy(bytes_reserve(bytes, size), data, size);
    bytes->size += size;
}

static inline void bytes_put_integer(struct bytes *bytes, uint64_t value, size_t size)
{
    value = htole64(value);
    bytes_put(bytes, &value, size);
}

static inline void bytes_put_varint(struct bytes *bytes, uint64_t value)
{
    uint8_t *at = bytes_reserve(bytes, 10);

    for (; value >= 0x80; value >>= 7)
        *at++ = value | 0x80;
    *at++ = value;
    bytes->size = at - bytes->data;
}
