// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/perf_map.h"
#include "base/mem.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct perf_map_budget budget = {0};
    struct perf_map *map = perf_map_from_file(file_from_bytes(data, size), &budget);

    perf_map_refresh(map, UINT64_MAX);
    for (uint64_t address = 0; address < 0x100; address += 0x10)
        perf_map_name(map, address);
    perf_map_destroy(map);
    if (budget.entries || budget.open_files)
        abort();
    return 0;
}
