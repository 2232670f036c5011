// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/text_copy.h"

#include <unistd.h>

#include "base/hash.h"
#include "symbols/files/process_memory.h"

#define COMPARED_BYTES 256
// Old linkers leave this much between a program's text and its data.
#define MAX_GAP_BYTES (4 << 20)

static uint64_t page_start(uint64_t address)
{
    return address - address % (uint64_t)getpagesize();
}

// Whether the area lies in the file's code, if that is loaded with this bias.
static bool take_if_in_text(struct area *area, struct module *module, uint64_t bias)
{
    FOR_EACH (segment, module->layout.segments, module->layout.segment_count) {
        const struct elf_range *range = &segment->range;

        if (segment->executable && area->start - bias >= page_start(range->address) &&
            page_start(area->end - 1 - bias) < range->address + range->size) {
            area->module = module;
            area->file_offset = area->start - bias - range->address + range->offset;
            return true;
        }
    }
    return false;
}

// Unmappings go unseen, so the file's area may be that of a library which was closed.
static bool is_loaded(struct module_cache *cache, pid_t pid, struct module *module, uint64_t bias)
{
    const struct elf_range *first = &module->layout.segments[0].range;
    uint8_t in_memory[COMPARED_BYTES], in_file[COMPARED_BYTES];
    struct memory_range range = {bias + first->address, COMPARED_BYTES, .out = in_memory};

    return !process_memory_read(cache->context.helper, pid, &range, 1) && range.is_read &&
           module_open_file(module) &&
           file_read(module->file, first->offset, in_file, sizeof(in_file)) &&
           !memcmp(in_memory, in_file, sizeof(in_file));
}

static void recognise_by_neighbour(struct module_cache *cache, pid_t pid, struct area *area,
                                   const struct mapping *neighbour)
{
    if (neighbour->end != area->start && neighbour->start - area->end > MAX_GAP_BYTES)
        return;

    struct module *module = module_cache_get(cache, pid, neighbour);
    FOR_EACH (segment, module ? module->layout.segments : NULL, module->layout.segment_count) {
        const struct elf_range *range = &segment->range;

        if (page_start(range->offset) == neighbour->file_offset &&
            take_if_in_text(area, module, neighbour->start - page_start(range->address)))
            return;
    }
}

void text_copy_recognise(struct module_cache *cache, pid_t pid, const struct areas *areas,
                         struct area *area, const struct mapping *neighbour)
{
    const struct area *replaced = areas_find(areas, area->start);
    struct area copy = *area;
    uint64_t bias;

    if (neighbour)
        recognise_by_neighbour(cache, pid, area, neighbour);
    else if (replaced && replaced->module && area_load_bias(replaced, &bias) &&
             take_if_in_text(&copy, replaced->module, bias) &&
             is_loaded(cache, pid, copy.module, bias))
        *area = copy;
}

// A process can change its own, so only an equal one is shared.
struct module *text_copy_vdso_32(struct module_cache *cache, pid_t pid,
                                 const struct mapping *mapping)
{
    struct memory_range range = {mapping->start,
                                 MIN(mapping->end - mapping->start, MEMORY_RANGE_MAX_BYTES),
                                 .out = mem_alloc(1, MEMORY_RANGE_MAX_BYTES)};

    if (!process_memory_read(cache->context.helper, pid, &range, 1) && range.is_read &&
        hash_bytes(range.out, range.size) != cache->vdso_32_hash) {
        module_unref(cache->vdso_32);
        cache->vdso_32 =
            module_create_vdso(&cache->context, mapping, file_from_bytes(range.out, range.size));
        cache->vdso_32_hash = hash_bytes(range.out, range.size);
    }
    free(range.out);
    return cache->vdso_32;
}
