// SPDX-License-Identifier: GPL-2.0-or-later
// What was measured for a thread, or for any sum of threads.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_EVENTS 12
// An amount that could not be measured. It is shown as such, never as 0.
#define UNKNOWN UINT64_MAX

struct count {
    uint64_t raw;
    uint64_t uncounted_ns; // run time during which the event was not counting
};

struct usage {
    uint64_t run_ns;
    uint64_t queued_ns;
    uint64_t blocked_ns;
    uint64_t switches;
    struct count counts[MAX_EVENTS]; // in the order of the session's events
};

void usage_add(struct usage *restrict sum, const struct usage *restrict part);

static inline uint64_t usage_life_ns(const struct usage *usage)
{
    return usage->run_ns + usage->queued_ns + usage->blocked_ns;
}

// The count, scaled up for the time that it was not counting; UNKNOWN if it never counted.
uint64_t usage_count(const struct usage *usage, unsigned event);

static inline bool usage_is_scaled(const struct usage *usage, unsigned event)
{
    return usage->counts[event].uncounted_ns > 0;
}

#define HISTOGRAM_BUCKETS 48

// Lengths of time, two buckets to an octave. Bucket 0 is below 1,024 ns; the last has no end.
struct histogram {
    uint64_t longest_ns;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

// The whole lengths of the waits that ended in a span.
struct latency {
    struct histogram queued;
    struct histogram blocked;
};

uint64_t histogram_bucket_start_ns(unsigned bucket);
uint64_t histogram_count(const struct histogram *histogram);
// The length that this fraction of the waits did not exceed; UNKNOWN if there are none. It is an
// estimate that lies in the right bucket, and is never above the longest.
uint64_t histogram_quantile_ns(const struct histogram *histogram, double fraction);
void histogram_add(struct histogram *restrict sum, const struct histogram *restrict part);
// part may be NULL.
void latency_add(struct latency *sum, const struct latency *part);
