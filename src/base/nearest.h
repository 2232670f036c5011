// SPDX-License-Identifier: GPL-2.0-or-later
// "Did you mean": finds the right names that are nearest to a wrong one.
#pragma once

#include <stddef.h>

#define NEAREST_MAX_NAMES 3
// Longer names are compared by their beginning.
#define NEAREST_MAX_LENGTH 64

// Set `wanted` and zero the rest, then offer every right name. All names are borrowed.
struct nearest {
    const char *wanted;
    // The equally near best, in the order offered. None if nothing is plausibly what was meant.
    const char *names[NEAREST_MAX_NAMES];
    size_t count;
    size_t distance;
    char phrase[256];
};

void nearest_offer(struct nearest *nearest, const char *name);
// "a", "a or b", "a, b or c"; "" if there are none. It lasts as long as `nearest`.
const char *nearest_phrase(struct nearest *nearest);

// Insertions, deletions, replacements and swaps of neighbours, in any letter case.
size_t nearest_distance(const char *a, const char *b);
