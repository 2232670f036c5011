// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/space.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/sysmacros.h>

// The kernel's default limit on a process's mappings of all kinds.
#define MAX_REGIONS 65530

struct space *space_create(struct symbols *symbols, pid_t pid)
{
    struct space *space = NEW(struct space);

    space->symbols = symbols;
    space->pid = pid;
    return space;
}

struct space *space_fork(const struct space *parent, pid_t pid)
{
    struct space *space = space_create(parent->symbols, pid);

    VECTOR_FOR_EACH (region, &parent->regions) {
        module_use(region->module);
        VECTOR_PUSH(&space->regions, *region);
    }
    return space;
}

static void clear(struct space *space)
{
    VECTOR_FOR_EACH (region, &space->regions)
        module_release(region->module);
    VECTOR_FREE(&space->regions);
}

void space_destroy(struct space *space)
{
    if (!space)
        return;
    clear(space);
    perf_map_destroy(space->perf_map);
    free(space);
}

static size_t first_ending_after(const struct space *space, uint64_t address)
{
    return COUNT_UP_TO(space->regions.items, space->regions.count, end, address);
}

const struct area *space_region(const struct space *space, uint64_t address)
{
    size_t index = first_ending_after(space, address);

    if (index == space->regions.count || space->regions.items[index].start > address)
        return NULL;
    return &space->regions.items[index];
}

struct perf_map *space_perf_map(struct space *space)
{
    if (!space->perf_map)
        space->perf_map = perf_map_create(space->pid, &space->symbols->perf_maps);
    return space->perf_map;
}

static void insert(struct space *space, struct area region)
{
    size_t index = first_ending_after(space, region.start);

    module_use(region.module);
    VECTOR_PUSH(&space->regions, region);
    struct area *slot = &space->regions.items[index];

    memmove(slot + 1, slot, (space->regions.count - 1 - index) * sizeof(region));
    *slot = region;
}

// Afterwards no region reaches across the address.
static void split(struct space *space, uint64_t address)
{
    struct area *lower = (struct area *)space_region(space, address);

    if (!lower || lower->start == address)
        return;
    struct area upper = *lower;

    upper.file_offset += address - lower->start;
    upper.start = lower->end = address;
    insert(space, upper);
}

void space_unmap(struct space *space, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    split(space, start);
    split(space, end);
    size_t first = first_ending_after(space, start), after = first_ending_after(space, end);
    struct area *regions = space->regions.items;

    if (first == after)
        return;
    for (size_t i = first; i < after; i++)
        module_release(regions[i].module);
    memmove(regions + first, regions + after, (space->regions.count - after) * sizeof(*regions));
    space->regions.count -= after - first;
}

void space_map(struct space *space, const struct mapping *mapping)
{
    struct mapping named = *mapping;

    if (mapping->start >= mapping->end)
        return;
    named.path = mapping->path ? mapping->path : "";
    struct module *module = modules_get(&space->symbols->modules, space->pid, &named);

    space_unmap(space, mapping->start, mapping->end);
    if (space->regions.count >= MAX_REGIONS)
        return;
    insert(space, (struct area){mapping->start, mapping->end,
                                mapping->inode ? mapping->file_offset : 0, module});
    // Every x86-64 process has a [vsyscall] page, in the kernel's half.
    if (!module && mapping->start <= INT64_MAX)
        perf_map_open(space_perf_map(space));
}

// "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH". False unless it is executable.
static bool parse_maps_line(char *line, struct mapping *mapping)
{
    static const char deleted[] = " (deleted)";
    char *at;

    *mapping = (struct mapping){.start = strtoull(line, &at, 16)};
    mapping->end = strtoull(at + (*at == '-'), &at, 16);
    if (strnlen(at, 6) < 6 || at[3] != 'x')
        return false;
    mapping->file_offset = strtoull(at + 5, &at, 16);
    unsigned major = strtoul(at, &at, 16);
    unsigned minor = strtoul(at + (*at == ':'), &at, 16);

    mapping->device = makedev(major, minor);
    mapping->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    size_t length = strcspn(at, "\n");

    if (length >= strlen(deleted) &&
        !strncmp(at + length - strlen(deleted), deleted, strlen(deleted)))
        length -= strlen(deleted);
    at[length] = '\0';
    mapping->path = at;
    return true;
}

int space_read_maps(struct space *space, FILE *maps)
{
    struct mapping mapping;
    size_t capacity = 0;
    char *line = NULL;
    int result = -ESRCH; // A process that has exited has an empty list.

    while (getline(&line, &capacity, maps) > 0) {
        if (result < 0)
            clear(space);
        result = 0;
        if (parse_maps_line(line, &mapping))
            space_map(space, &mapping);
    }
    free(line);
    return ferror(maps) ? -EIO : result;
}

int space_read_thread(struct space *space, pid_t tid)
{
    pid_t before = space->pid;
    char path[32];

    // /proc/TID is not listed, but it is there, and has the map_files that task/TID lacks.
    snprintf(path, sizeof(path), "/proc/%d/maps", tid);
    FILE *maps = fopen(path, "re");

    if (!maps)
        return -errno;
    space->pid = tid;
    int result = space_read_maps(space, maps);

    fclose(maps);
    if (result < 0)
        space->pid = before;
    return result;
}

int space_read_proc(struct space *space)
{
    int result = space_read_thread(space, space->pid);
    char path[32];

    if (result != -ESRCH)
        return result;
    // The main thread has exited; others may live on.
    snprintf(path, sizeof(path), "/proc/%d/task", space->pid);
    DIR *threads = opendir(path);

    if (!threads)
        return result;
    for (const struct dirent *entry; result < 0 && (entry = readdir(threads));)
        if (entry->d_name[0] != '.')
            result = space_read_thread(space, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(threads);
    return result;
}

// What the loader added to the ELF addresses of the region's module.
static bool load_bias(const struct area *region, uint64_t *bias)
{
    const struct elf_layout *layout = &region->module->layout;

    FOR_EACH (segment, layout->segments, layout->segment_count) {
        const struct elf_range *range = &segment->range;

        if (segment->executable && region->file_offset < range->offset + range->size &&
            range->offset < region->file_offset + (region->end - region->start)) {
            *bias = region->start - region->file_offset + range->offset - range->address;
            return true;
        }
    }
    return false;
}

bool space_data_name(struct space *space, uint64_t address, bool wait, const struct text **out)
{
    *out = NULL;
    VECTOR_FOR_EACH (region, &space->regions) {
        uint64_t bias;

        if (!region->module || !load_bias(region, &bias) ||
            !elf_layout_segment(&region->module->layout, address - bias))
            continue;
        if (!module_load_symbols(region->module, wait))
            return false;
        *out = module_data_name(region->module, address - bias);
        break;
    }
    return true;
}
