// SPDX-License-Identifier: GPL-2.0-or-later
// Names of generated code, from the /tmp/perf-PID.map to which a runtime appends "START SIZE NAME".
// For the stacks thread.
#pragma once

#include "base/text.h"
#include "symbols/files/file.h"

struct perf_map;

// What the maps of all processes hold together. It outlives them.
struct perf_map_budget {
    size_t open_files;
    size_t entries;
};

struct perf_map *perf_map_create(struct helper *helper, pid_t pid, struct perf_map_budget *budget);
// Reads this file, and takes over the reference to it.
struct perf_map *perf_map_from_file(struct file *file, struct perf_map_budget *budget);
void perf_map_destroy(struct perf_map *map);
// Opens the file if it existed at event_ns, the time of the mapping or stack that needs it.
void perf_map_open(struct perf_map *map, uint64_t event_ns);
// Also reads the lines that had been added by then.
void perf_map_refresh(struct perf_map *map, uint64_t event_ns);
// From the latest line that covers the address, or NULL. Borrowed until the next call on the map.
const struct text *perf_map_name(struct perf_map *map, uint64_t address);
