// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/mem.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void (*exhaustion_handler)(void);

void mem_on_exhaustion(void (*handler)(void))
{
    exhaustion_handler = handler;
}

void mem_exhausted(void)
{
    if (exhaustion_handler)
        exhaustion_handler();
    abort();
}

static void *present(void *memory)
{
    if (!memory)
        mem_exhausted();
    return memory;
}

void *mem_alloc(size_t count, size_t size)
{
    return present(calloc(MAX(count, 1), MAX(size, 1)));
}

void *mem_resize(void *old, size_t count, size_t size)
{
    return present(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

char *mem_strdup(const char *string)
{
    return present(strdup(string));
}

char *mem_printf(const char *format, ...)
{
    char *result = NULL;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&result, format, arguments);
    va_end(arguments);
    return present(length < 0 ? NULL : result);
}

void mem_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, compare);
}

void *mem_make_room(void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    *capacity = MAX(count * 2, 2);
    return mem_resize(items, *capacity, size);
}

size_t mem_count_up_to(const void *items, size_t count, size_t size, size_t offset, uint64_t key)
{
    size_t low = 0, high = count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t value;

        memcpy(&value, (const char *)items + middle * size + offset, sizeof(value));
        if (value <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
