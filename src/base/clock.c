// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct clock_offsets clock_offsets;

// Before main(), so that the clock never jumps. A line is a clock's name, seconds and nanoseconds.
__attribute__((constructor)) static void read_offsets(void)
{
    FILE *file = fopen(CLOCK_OFFSETS_PATH, "re");
    char line[128];

    if (!file)
        return;
    while (fgets(line, sizeof(line), file)) {
        char *numbers = line + strcspn(line, " ");
        uint64_t ns = (uint64_t)strtoll(numbers, &numbers, 10) * NS_PER_S;

        ns += strtoull(numbers, NULL, 10);
        if (strstr(line, "monotonic"))
            clock_offsets.monotonic_ns = ns;
        else if (strstr(line, "boottime"))
            clock_offsets.boot_ns = ns;
    }
    fclose(file);
}
