// SPDX-License-Identifier: GPL-2.0-or-later
// Rates and shares of amounts that may be UNKNOWN, without overflow.
#pragma once

#include "model/usage.h"

// value * multiplier / divisor, rounded; UNKNOWN if an input is, or if there is no such number.
static inline uint64_t scale_rounded(uint64_t value, uint64_t multiplier, uint64_t divisor)
{
    if (value == UNKNOWN || divisor == UNKNOWN || !divisor)
        return UNKNOWN;

    unsigned __int128 scaled = ((unsigned __int128)value * multiplier + divisor / 2) / divisor;
    return scaled < UNKNOWN ? (uint64_t)scaled : UNKNOWN;
}
