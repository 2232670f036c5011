// SPDX-License-Identifier: GPL-2.0-or-later
// The keys that threads, processes and cgroups share about their waits: reasons, stalled_ns and
// latency.
#pragma once

#include "analysis/other_sides.h"
#include "model/interval.h"
#include "report/syntax/json_writer.h"

// All zeros is no waits.
struct wait_figures {
    uint64_t reason_ns[REASON_COUNT];
    uint64_t stalled_ns;
    struct latency latency;
};

// One for each of interval->cgroups, subtree included. The caller frees the array.
struct wait_figures *cgroup_wait_figures_create(const struct interval *interval);

// The key "histogram", with the buckets that are not empty.
void json_buckets(struct json *json, const struct histogram *histogram);
void json_wait_figures(struct json *json, const struct session *session,
                       const struct wait_figures *figures);
// The figures of these threads together.
void json_waits_of(struct json *json, const struct session *session, const struct thread *threads,
                   size_t count);

// The keys of one of a thread's "stacks", as members of an object that is open.
void json_write_wait(struct json *json, const struct wait *wait, bool open, struct waits_for other,
                     bool with_lines);
// "limit" and "limit_setting".
void json_write_limit(struct json *json, const struct text *limit);
// "verdict" and "detail".
void json_write_verdict(struct json *json, const struct cause *cause);
