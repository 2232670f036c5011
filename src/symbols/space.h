// SPDX-License-Identifier: GPL-2.0-or-later
// The insides of struct symbols and struct space, for this directory alone.
#pragma once

#include <stdio.h>

#include "symbols/areas.h"
#include "symbols/module_cache.h"
#include "symbols/perf_map.h"

struct symbols {
    struct modules modules;
    struct table traces;
    struct perf_map_budget perf_maps;
    // The note, and the hash of the resources that it names.
    const struct text *note;
    uint64_t note_hash;
};

struct space {
    struct symbols *symbols;
    pid_t pid;
    uint64_t time_ns; // of the stacks that it is asked about
    struct areas regions;
    struct perf_map *perf_map; // NULL until it is needed
};

const struct area *space_region(const struct space *space, uint64_t address);
struct perf_map *space_perf_map(struct space *space);
// As space_read_proc(), from a list in the format of /proc/PID/maps.
int space_read_maps(struct space *space, FILE *maps);
