// SPDX-License-Identifier: GPL-2.0-or-later
// Every thread and process of the machine, kept in step with the kernel's records.
//
// An update costs one look at each record, and real work only for those that changed. The thread
// that keeps the totals is the only one to use it.
#pragma once

#include "live/threads/attribution.h"
#include "live/threads/cgroup_tree.h"
#include "live/threads/time_split.h"
#include "perf/event.h"

struct chosen_cgroup {
    uint64_t id;
    const struct text *path; // NULL if it was chosen by id
};

// The filter as the roster applies it; the kernel applies the same to what it counts.
struct watch {
    uint8_t required_marks;
    uint8_t marks_for_children;
    bool by_uid;
    uid_t uid;
    struct table cgroups; // by id; empty for all
    // A group that is made anew at one of these paths, as by a service's restart, is watched too.
    struct table cgroup_paths; // of struct chosen_cgroup, by the hash of the path
};

struct move {
    uint64_t time_ns;
    uint64_t cgroup_id;
};

// The running totals, beside the split, that have been reported.
struct tallies {
    uint64_t switches;
    uint64_t short_ns[2];
    uint64_t unread_ns;
};

struct length_counts {
    uint32_t queued[LENGTH_BUCKETS];
    uint32_t blocked[LENGTH_BUCKETS];
};

// A wait for a mutex, which locks.c keeps. All zeros is none.
struct lock_wait {
    struct lock *lock;
    struct tracked_thread *holder; // for this refresh; NULL if unknown
    uint64_t start_ns;
    uint64_t walk;
    bool timed;
    bool was_in_cycle;
};

struct tracked_thread {
    // What a refresh reads of a thread that slept through it comes first.
    uint64_t serial;
    const struct text *comm;
    uint64_t cgroup_id;
    struct split reported;
    struct record_version version; // when it was last read
    pid_t tid;
    bool asleep;    // and read in full, so `version` tells whether anything happened
    bool active;    // in the roster's list, and so not dormant in this interval
    bool explained; // the ledger has the stack of its open wait
    bool watched;
    bool exited;
    struct lock_wait lock_wait;
    struct attribution attribution;
    struct thread_state state; // at the last cut

    struct tracked_process *process;
    uint32_t slot;
    uint32_t generation;
    uint8_t marks;
    uid_t uid;
    pid_t own_tid;
    uint64_t enrolled_ns;
    uint64_t recorded_cgroup_id; // which lags behind cgroup_id until the thread runs
    struct tallies tallies;
    struct length_counts *lengths; // NULL while all are 0
    struct latency *latency;       // of this interval; may be NULL
    VECTOR(struct move) moves;     // not yet applied
    VECTOR(struct segment) segments;
    struct bperf_count counts[]; // reported, for each event that the kernel counts
};

// How many threads ahead a pass over all of them prefetches.
#define LOOK_AHEAD 8

struct tracked_process {
    uint64_t key;
    uint64_t parent_key;
    uint64_t start_boot_ns;
    uint64_t named_by; // the serial of the leader that gave it its comm
    uint64_t rss_read_ns;
    bool rss_stale;
    bool asked_for_command_line;
    size_t living_threads;
    struct process facts; // but for its threads and user; the texts are references
    VECTOR(struct tracked_thread *) threads;
};

struct thread_table {
    struct record_source *records;
    const struct event_list *events;
    size_t counted_events; // those of them that the kernel counts
    struct cgroup_tree cgroups;
    struct text_pool names;
    struct watch watch;
    uint64_t interval_start_ns;

    VECTOR(struct tracked_process *) processes; // by rising serial
    VECTOR(struct tracked_thread *) active;
    VECTOR(struct tracked_thread *) by_slot; // living threads; may hold NULL
    struct table processes_by_key;
    struct table exited_threads; // by slot and generation, until the interval ends
    VECTOR(struct notice) notices;
    VECTOR(uint64_t) new_cgroups;
    size_t thread_count;
    size_t watched_exits; // those of exited_threads that the interval has to report
    uint64_t last_serial;
    uint64_t excluded_cpu_ns; // the part of all updates that went to unwatched threads
};

void thread_table_init(struct thread_table *thread_table, struct record_source *records,
                       const struct event_list *events);
void thread_table_deinit(struct thread_table *thread_table);

// Brings every thread up to the last cut, which was at cut_ns.
void thread_table_update(struct thread_table *thread_table, uint64_t cut_ns);
// Between cuts: finds new threads, and frees the records of those that died before now_ns.
void thread_table_reap(struct thread_table *thread_table, uint64_t now_ns);
// NULL if it is gone, or has yet to be met.
struct tracked_thread *thread_table_find_thread(const struct thread_table *thread_table,
                                                uint32_t slot, uint32_t generation);
// After roster_update(). Takes the sighting over.
void thread_table_add_resolved(struct thread_table *thread_table, struct tracked_thread *thread,
                               struct resolved_wait *resolved, uint64_t cut_ns);
// After roster_update(): has the thread's ledger closed in full, even if it slept throughout.
void thread_table_stir(struct thread_table *thread_table, struct tracked_thread *thread,
                       uint64_t cut_ns);
// Forgets the exited threads, and all else that belonged to the interval that ended at cut_ns.
void thread_table_end_interval(struct thread_table *thread_table, uint64_t cut_ns);
// Keeps those of the record's marks that are in `kept`, and adds others. True if that changed them.
bool thread_table_mark(struct thread_table *thread_table, const struct tracked_thread *thread,
                       uint8_t kept, uint8_t added);
// After a change to the watch or to the marks.
void thread_table_rewatch(struct thread_table *thread_table);
