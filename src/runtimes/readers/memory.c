// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/readers/memory.h"

#include <errno.h>
#include <string.h>

#include "base/mem.h"

// A call costs as much as this many more ranges in it.
#define RANGES_PER_CALL 32.0
#define REPLACEMENT_CHARACTER 0xfffd

struct target_memory *memory_create(void)
{
    struct target_memory *memory = NEW(struct target_memory);

    memory->pages = mem_resize(NULL, MEMORY_PAGES, sizeof(*memory->pages));
    // The C library has this conversion built in, so only a lack of memory can fail it.
    memory->to_utf8 = iconv_open("UTF-8", "WCHAR_T");
    if ((intptr_t)memory->to_utf8 == -1)
        mem_exhausted();
    return memory;
}

void memory_destroy(struct target_memory *memory)
{
    if (!memory)
        return;
    iconv_close(memory->to_utf8);
    free(memory->pages);
    free(memory);
}

void memory_begin(struct target_memory *memory, memory_source *source, void *context,
                  double *allowance)
{
    memory->source = source;
    memory->context = context;
    memory->allowance = allowance;
    memory->error = 0;
    memory->page_count = 0;
}

void memory_gather(struct target_memory *memory, struct memory_range *ranges, size_t count)
{
    if (!count)
        return;
    if (!memory->error && *memory->allowance <= 0)
        memory->error = -EDQUOT;
    if (!memory->error) {
        *memory->allowance -= 1 + (double)count / RANGES_PER_CALL;
        memory->error = memory->source(memory->context, ranges, count);
    }
    FOR_EACH (range, ranges, count) {
        range->is_read &= !memory->error;
        memory->failures += !range->is_read;
        if (memory->error)
            memset(range->out, 0, range->size);
    }
}

// NULL if it cannot be read.
static const uint8_t *page_at(struct target_memory *memory, uint64_t number)
{
    for (size_t i = 0; i < MIN(memory->page_count, MEMORY_PAGES); i++)
        if (memory->pages[i].number == number)
            return memory->pages[i].bytes;

    struct memory_page *page = &memory->pages[memory->page_count++ % MEMORY_PAGES];
    struct memory_range range = {number * MEMORY_PAGE_BYTES, MEMORY_PAGE_BYTES, .out = page->bytes};

    memory_gather(memory, &range, 1);
    page->number = range.is_read ? number : 0;
    return range.is_read ? page->bytes : NULL;
}

bool memory_read(struct target_memory *memory, uint64_t address, void *out, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        uint64_t at = address + done;
        // A null pointer is common, and needs no call.
        const uint8_t *page =
            at < MEMORY_PAGE_BYTES ? NULL : page_at(memory, at / MEMORY_PAGE_BYTES);

        if (!page) {
            memory->failures++;
            memset(out, 0, size);
            return false;
        }
        part = MIN(size - done, MEMORY_PAGE_BYTES - at % MEMORY_PAGE_BYTES);
        memcpy((uint8_t *)out + done, page + at % MEMORY_PAGE_BYTES, part);
    }
    return true;
}

uint64_t memory_number(struct target_memory *memory, uint64_t address, size_t size)
{
    uint64_t value = 0;

    memory_read(memory, address, &value, size);
    return value;
}

bool memory_string(struct target_memory *memory, uint64_t address, char *out, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = MIN(size - done, MEMORY_PAGE_BYTES - (address + done) % MEMORY_PAGE_BYTES);
        if (!memory_read(memory, address + done, out + done, part))
            break;
        if (memchr(out + done, 0, part))
            return true;
    }
    out[0] = '\0';
    return false;
}

static bool is_surrogate(uint32_t unit, uint32_t first)
{
    return unit - first < 0x400;
}

const struct text *memory_text(struct target_memory *memory, uint64_t address, uint64_t units,
                               size_t unit_size)
{
    uint8_t raw[MEMORY_MAX_NAME * 4];
    uint32_t wide[MEMORY_MAX_NAME];
    size_t count = 0;

    units = MIN(units, MEMORY_MAX_NAME);
    if (!units || !memory_read(memory, address, raw, units * unit_size))
        return NULL;
    for (size_t i = 0; i < units; i++) {
        uint32_t unit = 0;

        memcpy(&unit, raw + i * unit_size, unit_size);
        if (count && is_surrogate(wide[count - 1], 0xd800) && is_surrogate(unit, 0xdc00))
            wide[count - 1] = 0x10000 + ((wide[count - 1] - 0xd800) << 10) + (unit - 0xdc00);
        else
            wide[count++] = unit;
    }
    FOR_EACH (point, wide, count)
        if (!*point || *point - 0xd800 < 0x800 || *point > 0x10ffff)
            *point = REPLACEMENT_CHARACTER;

    char *in = (char *)wide, *out = (char *)raw;
    size_t in_left = count * sizeof(*wide), out_left = sizeof(raw);
    iconv(memory->to_utf8, &in, &in_left, &out, &out_left);
    return text_create((char *)raw, sizeof(raw) - out_left);
}
