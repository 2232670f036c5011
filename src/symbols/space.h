// SPDX-License-Identifier: GPL-2.0-or-later
// The insides of struct symbols and struct space, for this directory alone.
#pragma once

#include <stdio.h>

#include "symbols/modules.h"
#include "symbols/perf_map.h"

struct symbols {
    struct modules modules;
    struct table traces;
    struct perf_map_budget perf_maps;
};

struct area {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    struct module *module; // NULL for generated code
};

struct space {
    struct symbols *symbols;
    pid_t pid;
    VECTOR(struct area) regions; // sorted and disjoint
    struct perf_map *perf_map;   // NULL until it is needed
};

const struct area *space_region(const struct space *space, uint64_t address);
struct perf_map *space_perf_map(struct space *space);
// As space_read_proc(), from a list in the format of /proc/PID/maps.
int space_read_maps(struct space *space, FILE *maps);
