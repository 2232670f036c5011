// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/usage.h"

#include "base/mem.h"

void usage_add(struct usage *sum, const struct usage *part)
{
    sum->run_ns += part->run_ns;
    sum->queued_ns += part->queued_ns;
    sum->blocked_ns += part->blocked_ns;
    sum->switches += part->switches;
    for (unsigned i = 0; i < MAX_EVENTS; i++) {
        sum->counts[i].raw += part->counts[i].raw;
        sum->counts[i].uncounted_ns += part->counts[i].uncounted_ns;
    }
}

uint64_t usage_count(const struct usage *usage, unsigned event)
{
    const struct count *count = &usage->counts[event];

    if (!count->uncounted_ns)
        return count->raw;
    if (count->uncounted_ns >= usage->run_ns)
        return UNKNOWN;

    unsigned __int128 scaled =
        (unsigned __int128)count->raw * usage->run_ns / (usage->run_ns - count->uncounted_ns);
    return scaled < UNKNOWN ? (uint64_t)scaled : UNKNOWN;
}

uint64_t histogram_bucket_start_ns(unsigned bucket)
{
    if (!bucket)
        return 0;
    return (uint64_t)(bucket % 2 ? 1024 : 1536) << ((bucket - 1) / 2);
}

void histogram_add(struct histogram *sum, const struct histogram *part)
{
    sum->longest_ns = MAX(sum->longest_ns, part->longest_ns);
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        sum->buckets[i] += part->buckets[i];
}

void latency_add(struct latency *sum, const struct latency *part)
{
    if (!part)
        return;
    histogram_add(&sum->queued, &part->queued);
    histogram_add(&sum->blocked, &part->blocked);
}
