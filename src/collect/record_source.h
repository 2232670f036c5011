// SPDX-License-Identifier: GPL-2.0-or-later
// The totals thread's handle on the kernel side: copies of its thread and CPU records, and notices.
//
// bpf_records.c implements it, and so does a script in the unit tests. An implementation embeds
// struct record_source as its first member. bpf/contract/shared.h describes the records.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "bpf/contract/shared.h"
#include "perf/cpus.h"

// Changes with every event of a thread.
struct record_version {
    uint64_t waking_ns;
    uint32_t sequence;
    uint32_t renames;
};

// What can be read of a record in one cache line, as it is now.
struct record_summary {
    struct record_version version;
    uint32_t generation; // how often its slot has been freed
    uint8_t marks;
    bool is_used;
    bool is_dead;
};

struct thread_reading {
    struct thread_state state;
    struct thread_identity identity;
    struct bperf_count counts[BPERF_MAX_EVENTS];
    bool is_latest; // the record has had no event since
};

// The lengths of a thread's blocked or queued waits, as they are now.
struct record_lengths {
    uint16_t buckets[LENGTH_BUCKETS]; // running counts; a NOTICE_WRAP is their carry
    uint64_t longest_ns;              // since the cut before its last event
};

struct cpu_reading {
    struct cpu_state state;
    struct bperf_count counts[BPERF_MAX_EVENTS];
};

// Which threads get counters and stacks.
struct record_filter {
    uint8_t required_marks;
    uint8_t marks_for_children;
    bool by_uid;
    uid_t uid;
    const uint64_t *cgroup_ids;
    size_t cgroup_count;
};

// Running totals of all CPUs.
struct record_stats {
    uint64_t lost_stacks;
    uint64_t lost_threads;
    uint64_t lost_events;
    uint64_t hooks_ns; // an estimate
};

struct record_source;

// The notice lasts until it returns.
typedef void notice_handler(void *context, const struct notice *notice);

struct record_source_ops {
    // Reads the counters on every busy CPU, then marks the moment that records are read as of.
    int (*cut)(struct record_source *source, uint64_t *cut_ns, struct error *error);
    // Of `count` slots in a row, so that a scan of all threads takes few calls.
    void (*read_summaries)(struct record_source *source, uint32_t first_slot, uint32_t count,
                           struct record_summary *out);
    // A thread as of the last cut, or else as it is now. False if it had no record then.
    bool (*read_thread)(struct record_source *source, uint32_t slot, bool at_cut,
                        struct thread_reading *out);
    void (*read_lengths)(struct record_source *source, uint32_t slot, struct record_lengths *queued,
                         struct record_lengths *blocked);
    // As they are now.
    void (*read_routines)(struct record_source *source, uint32_t slot, struct routine_table *out);
    void (*set_routine)(struct record_source *source, uint32_t slot, uint32_t index,
                        const struct routine_setting *setting, bool has_slight_delays);
    // As of the last cut.
    void (*read_cpu)(struct record_source *source, int cpu, struct cpu_reading *out);
    void (*read_stats)(struct record_source *source, struct record_stats *out);
    void (*drain_notices)(struct record_source *source, notice_handler *take, void *context);

    // For the record of a dead thread, once it has been read.
    void (*free_slot)(struct record_source *source, uint32_t slot);
    // Lets new threads have the freed slots. Those that fail wait for the next call.
    int (*release_slots)(struct record_source *source);

    void (*set_marks)(struct record_source *source, uint32_t slot, uint8_t marks);
    int (*set_filter)(struct record_source *source, const struct record_filter *filter,
                      struct error *error);
    // In the filter, for a group that has been removed and made again.
    void (*replace_cgroup)(struct record_source *source, uint64_t old_id, uint64_t new_id);
    // The next thread that is met in the group brings a new NOTICE_CGROUP.
    void (*forget_cgroup)(struct record_source *source, uint64_t id);
};

struct record_source {
    const struct record_source_ops *ops;
    uint32_t capacity;       // in slots
    uint64_t root_cgroup_id; // the group whose path is "/"
    int notice_fd;           // readable when the notices should be drained before the next cut
    const struct cpu_list *online_cpus; // as of the last cut
    bool cpu_has_arrived;               // one came online, or went and returned, before that cut
    bool is_polled;         // it has only totals at each cut, and no CPU's share of them
    bool lacks_other_users; // it has only the threads of perftop's own user
};
