// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/kernel/extents.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct kernel_extents extents = {0};
    FILE *list = size ? fmemopen((void *)data, size, "r") : NULL;

    if (!list)
        return 0;
    kernel_extents_add_modules(&extents, list);
    fclose(list);
    VECTOR_FOR_EACH (extent, &extents.list)
        if (extent->size && !kernel_extents_find(&extents, extent->start))
            abort();
    VECTOR_FREE(&extents.list);
    return 0;
}
