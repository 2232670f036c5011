// SPDX-License-Identifier: GPL-2.0-or-later
// The insides of struct symbols and struct space, for this directory and the stacks thread.
#pragma once

#include "symbols/areas.h"
#include "symbols/module_cache.h"
#include "symbols/perf_map.h"

struct symbols {
    struct module_cache modules;
    struct table traces;
    struct perf_map_budget perf_maps;
    VECTOR(pid_t) marked;
    uint64_t spaces_made;
    // The note, and the hash of the resources that it names.
    const struct text *note;
    uint64_t note_hash;
};

struct space {
    struct symbols *symbols;
    pid_t pid;
    uint64_t serial;
    uint64_t time_ns; // of the stacks that it is asked about
    struct areas areas;
    uint64_t marked_address;
    uint8_t mark;              // of the module there
    struct perf_map *perf_map; // NULL until it is needed
};

// Remembers the area if its module has a more telling mark than any other.
void space_note_mark(struct space *space, const struct area *area);

// Some JITs keep their code in a file, which they then delete.
static inline bool area_is_generated(const struct area *area)
{
    return !area->module || (!area->module->is_elf && area->module->status.st_mode);
}

static inline struct perf_map *space_perf_map(struct space *space)
{
    if (!space->perf_map)
        space->perf_map = perf_map_create(space->symbols->modules.context.helper, space->pid,
                                          &space->symbols->perf_maps);
    return space->perf_map;
}
