// SPDX-License-Identifier: GPL-2.0-or-later
// Allocation, and growable arrays.
//
// These never return NULL: they end the process when memory runs out. Callers therefore check a
// size that comes from outside against a stated limit before they allocate it.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

// Set it before any thread exists. It runs on the thread that failed, must not allocate, and ends
// the process. Without one, the process aborts.
void mem_on_exhaustion(void (*handler)(void));
// For whoever finds that a library has run out of memory.
_Noreturn void mem_exhausted(void);

// Zeroed.
void *mem_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *mem_strdup(const char *string) __attribute__((returns_nonnull));
char *mem_printf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
// qsort() that accepts a NULL array of no items.
void mem_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
// How many of these items have a uint64_t `member` of at most `key`. They are sorted by it.
#define COUNT_UP_TO(items, count, member, key)                                                     \
    mem_count_up_to((items), (count), sizeof(*(items)), offsetof(__typeof__(*(items)), member),    \
                    (key))
size_t mem_count_up_to(const void *items, size_t count, size_t size, size_t offset, uint64_t key);

#define NEW(type) ((type *)mem_alloc(1, sizeof(type)))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is the name being declared.
#define FOR_EACH(item, items, count)                                                               \
    for (__typeof__((items)[0]) *item = (items); item && item != (items) + (count); item++)
// NOLINTEND(bugprone-macro-parentheses)

// All zeros is an empty vector. Growth moves the items.
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }
#define VECTOR_PUSH(vector, ...)                                                                   \
    do {                                                                                           \
        (vector)->items = mem_make_room((vector)->items, (vector)->count, &(vector)->capacity,     \
                                        sizeof(__typeof__(*(vector)->items)));                     \
        (vector)->items[(vector)->count] = __VA_ARGS__;                                            \
        (vector)->count++;                                                                         \
    } while (0)
#define VECTOR_FOR_EACH(item, vector) FOR_EACH (item, (vector)->items, (vector)->count)
#define VECTOR_SORT(vector, compare)                                                               \
    mem_sort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare)
#define VECTOR_FREE(vector)                                                                        \
    do {                                                                                           \
        free((vector)->items);                                                                     \
        (vector)->items = NULL;                                                                    \
        (vector)->count = (vector)->capacity = 0;                                                  \
    } while (0)

// Grows items, if it must, to hold one more than count.
void *mem_make_room(void *items, size_t count, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));
