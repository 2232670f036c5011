// SPDX-License-Identifier: GPL-2.0-or-later
// Amounts as short text. UNKNOWN is always "-".
#pragma once

#include "analysis/scale.h"
#include "model/reason.h"
#include "model/usage.h"

// Returned by value, so that a call can stand among printf's arguments.
struct amount {
    char text[32];
};

struct amount amount_exact(uint64_t number);
// At most 5 characters: 9999, 10.0k, 123M.
struct amount amount_count(uint64_t count);
// At most 5 characters, in powers of 1,024: 512K, 1.5G.
struct amount amount_bytes(uint64_t bytes);
// Without the sign: 0.3, 100.0, 1490. Unknown if whole is 0.
struct amount amount_percent(uint64_t part, uint64_t whole);
// 0.71, 17.7, 208. Unknown if whole is 0.
struct amount amount_ratio(uint64_t part, uint64_t whole);
// 12us, 1.5ms, 1s, 1m10s, 2h05m.
struct amount amount_duration(uint64_t ns);
// Local time, by a format of strftime().
struct amount amount_clock(uint64_t realtime_ns, const char *format);
// Such as 2026-03-01T14:02:11.000Z. Empty for 0 and UNKNOWN.
struct amount amount_utc(uint64_t realtime_ns);

// Shares `width` cells, at least KIND_COUNT, among a usage's three times. A kind that took 1% of
// the span gets a cell however many sleeping threads stand beside it. All 0 if there is no time.
void split_cells(const struct usage *usage, uint64_t elapsed_ns, int width, int cells[KIND_COUNT]);
