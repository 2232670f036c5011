// SPDX-License-Identifier: GPL-2.0-or-later
// A point within a snapshot, as people type it.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/error.h"

enum time_spec_kind {
    TIME_SPEC_NONE,
    TIME_SPEC_AFTER_START, // "90", "1m30s", "+5m"
    TIME_SPEC_BEFORE_END,  // "-5m"
    TIME_SPEC_TIME_OF_DAY, // "14:02", "14:02:11.5", "2:02pm", "13:02Z"
    TIME_SPEC_DATE,        // "2026-03-01", with a time of day after a space or a T
};

// All zeros is none.
struct time_spec {
    enum time_spec_kind kind;
    const char *typed; // borrowed
    uint64_t ns;       // the offset, or the fraction of a clock time's second
    struct tm clock;
    bool has_zone; // in clock.tm_gmtoff; otherwise the time is local
};

int time_spec_parse(const char *typed, struct time_spec *out, struct error *error);
// A clock time, since the epoch. Without a date it is the first such time within the span, or else
// the one nearest to it.
uint64_t time_spec_realtime_ns(const struct time_spec *spec, uint64_t start_ns, uint64_t end_ns);
