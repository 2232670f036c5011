// SPDX-License-Identifier: GPL-2.0-or-later
// Turns the kernel's running totals into amounts per interval.
#pragma once

#include <stdint.h>

// What a running total has gained over the part of it that is reported, which then catches up.
static inline uint64_t growth_take(uint64_t now, uint64_t *reported)
{
    uint64_t growth = now > *reported ? now - *reported : 0;

    *reported += growth;
    return growth;
}
