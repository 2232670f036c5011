// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

struct slice {
    const char *chars;
    size_t length;
};

const struct text *text_create(const char *chars, size_t length)
{
    struct text *text = mem_alloc(1, sizeof(*text) + length + 1);

    refs_init(&text->refs);
    text->length = length;
    text->hash = hash_bytes(chars, length);
    if (length)
        memcpy(text->chars, chars, length);
    return text;
}

const struct text *text_from(const char *string)
{
    return string ? text_create(string, strlen(string)) : NULL;
}

const struct text *text_printf(const char *format, ...)
{
    char *string;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&string, format, arguments);
    va_end(arguments);
    if (length < 0)
        mem_exhausted();
    const struct text *text = text_create(string, length);
    free(string);
    return text;
}

const struct text *text_ref(const struct text *text)
{
    if (text)
        refs_take(&text->refs);
    return text;
}

void text_unref(const struct text *text)
{
    if (text && refs_drop(&text->refs))
        free((void *)text);
}

void text_assign(const struct text **holder, const struct text *text)
{
    const struct text *old = *holder;

    *holder = text_ref(text);
    text_unref(old);
}

static bool holds_slice(const void *value, const void *wanted)
{
    const struct text *text = value;
    const struct slice *slice = wanted;

    return text->length == slice->length &&
           (!slice->length || !memcmp(text->chars, slice->chars, slice->length));
}

bool text_equal(const struct text *a, const struct text *b)
{
    return a == b ||
           (a && b && a->hash == b->hash && holds_slice(a, &(struct slice){b->chars, b->length}));
}

const struct text *text_intern(struct text_pool *pool, const char *chars, size_t length)
{
    uint64_t hash = hash_bytes(chars, length);
    const struct text *text =
        table_find(&pool->texts, hash, holds_slice, &(struct slice){chars, length});

    if (!text) {
        text = text_create(chars, length);
        table_add(&pool->texts, hash, (void *)text);
    }
    return text;
}

const struct text *text_intern_string(struct text_pool *pool, const char *string)
{
    return string ? text_intern(pool, string, strlen(string)) : NULL;
}

static void release(void *text)
{
    text_unref(text);
}

void text_pool_sweep(struct text_pool *pool)
{
    table_sweep_unshared(&pool->texts, release);
}

void text_pool_deinit(struct text_pool *pool)
{
    table_deinit_with(&pool->texts, release);
}
