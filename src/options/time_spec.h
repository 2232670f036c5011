// SPDX-License-Identifier: GPL-2.0-or-later
// A point within a snapshot, as people type it.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/error.h"

enum moment_kind {
    MOMENT_NONE,
    MOMENT_AFTER_START, // "90", "1m30s", "+5m"
    MOMENT_BEFORE_END,  // "-5m"
    MOMENT_TIME_OF_DAY, // "14:02", "14:02:11.5", "2:02pm", "13:02Z"
    MOMENT_DATE,        // "2026-03-01", with a time of day after a space or a T
};

// All zeros is none.
struct moment {
    enum moment_kind kind;
    const char *typed; // borrowed
    uint64_t ns;       // the offset, or the fraction of a clock time's second
    struct tm clock;
    bool has_zone; // in clock.tm_gmtoff; otherwise the time is local
};

int moment_parse(const char *typed, struct moment *out, struct error *error);
// A clock time, since the epoch. Without a date it is the first such time within the span, or else
// the one nearest to it.
uint64_t moment_realtime_ns(const struct moment *moment, uint64_t start_ns, uint64_t end_ns);
