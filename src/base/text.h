// SPDX-License-Identifier: GPL-2.0-or-later
// Immutable, reference-counted strings, and a pool that stores each one once.
//
// The bytes are as they came from outside: escape them for wherever they go. NULL stands for
// "unknown", and every function accepts it. Texts may cross threads; a pool may not.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/refs.h"
#include "base/table.h"

struct text {
    struct refs refs;
    uint32_t length;
    uint64_t hash;
    char chars[]; // ends in NUL
};

// The caller owns one reference.
const struct text *text_create(const char *chars, size_t length);
const struct text *text_from(const char *string);
const struct text *text_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));

const struct text *text_ref(const struct text *text);
void text_unref(const struct text *text);
// Takes a reference to text, and drops the one in *holder.
void text_assign(const struct text **holder, const struct text *text);
bool text_equal(const struct text *a, const struct text *b);

static inline const char *text_chars(const struct text *text)
{
    return text ? text->chars : "";
}

static inline uint64_t text_hash(const struct text *text)
{
    return text ? text->hash : 0;
}

// All zeros is an empty pool.
struct text_pool {
    struct table texts;
};

// The result is borrowed: it lasts until the next sweep, unless the caller takes a reference.
const struct text *text_intern(struct text_pool *pool, const char *chars, size_t length);
const struct text *text_intern_string(struct text_pool *pool, const char *string);
// Frees the texts that only the pool still holds.
void text_pool_sweep(struct text_pool *pool);
void text_pool_deinit(struct text_pool *pool);
