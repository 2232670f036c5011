// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/usage.h"

#include "base/mem.h"

void usage_add(struct usage *restrict sum, const struct usage *restrict part)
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

uint64_t histogram_count(const struct histogram *histogram)
{
    uint64_t count = 0;

    FOR_EACH (bucket, histogram->buckets, HISTOGRAM_BUCKETS)
        count += *bucket;
    return count;
}

uint64_t histogram_quantile_ns(const struct histogram *histogram, double fraction)
{
    uint64_t count = histogram_count(histogram);
    double rank = MAX(fraction, 0) * (double)count;
    unsigned bucket = 0;

    if (!count)
        return UNKNOWN;
    if (rank > (double)(count - 1))
        return histogram->longest_ns;
    while (bucket + 1 < HISTOGRAM_BUCKETS &&
           (!histogram->buckets[bucket] || rank > (double)histogram->buckets[bucket]))
        rank -= (double)histogram->buckets[bucket++];

    // The lengths in a bucket are taken to be spread evenly.
    uint64_t end_ns = histogram->longest_ns;
    if (bucket + 1 < HISTOGRAM_BUCKETS)
        end_ns = MIN(end_ns, histogram_bucket_start_ns(bucket + 1) - 1);

    uint64_t start_ns = MIN(histogram_bucket_start_ns(bucket), end_ns);
    double share = MAX(rank - 0.5, 0) / MAX((double)histogram->buckets[bucket], rank + 0.5);
    return start_ns + (uint64_t)(MIN(share, 0.999) * (double)(end_ns - start_ns));
}

void histogram_add(struct histogram *restrict sum, const struct histogram *restrict part)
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
