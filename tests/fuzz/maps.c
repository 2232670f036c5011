// SPDX-License-Identifier: GPL-2.0-or-later
// /proc/PID/maps. However the lines overlap, the areas stay sorted and apart.
#include "symbols/internal.h"
#include "symbols/symbols.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    // Without a slash, no line can lead to a file outside the working directory.
    FILE *maps = size && !memchr(data, '/', size) ? fmemopen((void *)data, size, "r") : NULL;
    uint64_t start = UINT64_MAX;

    if (!maps)
        return 0;
    struct symbols *symbols =
        symbols_create(&(struct symbols_options){.workers = 1, .without_helper = true});
    struct space *space = space_create(symbols, 0);

    space_read_maps(space, maps);
    size_t count = areas_count(&space->areas);

    AREAS_FOR_EACH_BELOW(area, &space->areas, UINT64_MAX)
    {
        if (area->end > start || area->end <= area->start)
            abort();
        start = area->start;
        count--;
    }
    if (count)
        abort();
    space_destroy(space);
    symbols_destroy(symbols);
    fclose(maps);
    return 0;
}
