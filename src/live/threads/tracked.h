// SPDX-License-Identifier: GPL-2.0-or-later
// What the totals thread knows of one thread or process. Its functions follow a thread through its
// readings, and cut its time into a segment for each cgroup that it was in.
#pragma once

#include "live/threads/attribution.h"
#include "live/threads/cgroup_tree.h"
#include "live/threads/time_split.h"
#include "perf/event.h"

struct filter_cgroup {
    uint64_t id;
    const struct text *path; // NULL if it was chosen by id
};

// The filter as the thread table applies it; the kernel applies the same to what it counts.
struct tracked_filter {
    uint8_t required_marks;
    uint8_t marks_for_children;
    bool by_uid;
    uid_t uid;
    struct table cgroups; // by id; empty for all
    // A group that is made anew at one of these paths, as by a service's restart, is watched too.
    struct table cgroup_paths; // of struct chosen_cgroup, by the hash of the path
};

struct tracked_move {
    uint64_t time_ns;
    uint64_t cgroup_id;
};

// The running totals, beside the split, that have been reported.
struct reported_totals {
    uint64_t switches;
    uint64_t short_ns[2];
    uint64_t routine_ns[2];
    uint64_t unread_ns;
};

struct reported_count {
    uint16_t low;
    int16_t wraps; // that have been announced, less those that have been reported
};

struct reported_lengths {
    struct reported_count counts[2 * LENGTH_BUCKETS]; // as in the kernel's record
};

// A wait for a mutex, which locks.c keeps. All zeros is none.
struct lock_wait {
    struct lock *lock;
    struct tracked_thread *holder; // for this refresh; NULL if unknown
    uint64_t start_ns;
    uint64_t walk;
    // Once a wait for a polled lock has ended in a cycle: that lock's address. start_ns is then the
    // review that found it so.
    uint64_t resumes;
    bool timed;
    bool is_polled;
    bool was_in_cycle;
};

struct tracked_thread {
    // What a refresh reads of a thread that slept through it lies in few cache lines.
    uint64_t serial;
    const struct text *comm;
    const struct text *name; // may be NULL
    uint64_t cgroup_id;
    struct time_split reported;
    struct record_version version; // when it was last read
    pid_t tid;
    bool asleep;    // blocked when last read, so only a new version needs another reading
    bool active;    // it has changed in this interval; if not, it is dormant
    bool explained; // the stack of its open wait is known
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
    uint64_t last_ran_ns;        // before that, if it was asleep then; 0 if unknown
    uint64_t busy_ns;            // running or queued in this interval, watched or not
    uint64_t followed_ns;        // the last cut at which a chain of waits led to it
    uint64_t asked_at_ns;        // and at which that asked for its open wait
    uint64_t recorded_cgroup_id; // which lags behind cgroup_id until the thread runs
    struct reported_totals totals;
    struct reported_lengths *lengths;  // NULL while all are 0
    struct latency *latency;           // of this interval; may be NULL
    VECTOR(struct tracked_move) moves; // not yet applied
    VECTOR(struct time_segment) segments;
    struct bperf_count counts[]; // reported, for each event that the kernel counts
};

static inline bool tracked_sleeps_with_gil(const struct tracked_thread *thread)
{
    return thread->attribution.gil_start_ns == thread->state.since_ns && !thread->exited &&
           attribution_open_cause(&thread->attribution, &thread->state);
}

// How many threads ahead a pass over all of them prefetches.
#define LOOK_AHEAD 12

struct tracked_process {
    uint64_t key;
    uint64_t parent_key;
    uint64_t start_boot_ns;
    uint64_t named_by; // the serial of the leader that gave it its comm
    uint64_t rss_read_ns;
    bool rss_stale;
    bool asked_for_command_line;
    uint64_t command_line_ns; // when it was captured
    bool is_settled;          // each of its watched threads is dormant and explained
    size_t living_threads;
    // Of the last of its threads to die so far.
    uint64_t last_death_ns;
    uint16_t last_exit_status;
    uint8_t last_exit_flags;

    const struct text *oom_limit; // a reference, which `facts.ending` borrows
    struct process facts;         // but for its threads and user; the texts are references
    VECTOR(struct tracked_thread *) threads;
};

// What holds for all threads.
struct tracked_scope {
    const struct event_list *events;
    struct cgroup_tree cgroups;
    struct tracked_filter filter;
    uint64_t interval_start_ns; // UINT64_MAX before the first interval
};

bool tracked_is_watched(const struct tracked_scope *scope, const struct tracked_thread *thread);
// Applies its moves up to time_ns. `state` and `counts` are from its last event before then.
void tracked_apply_moves(const struct tracked_scope *scope, struct tracked_thread *thread,
                         const struct thread_state *state, const struct bperf_count *counts,
                         uint64_t time_ns);
// Reports its time up to time_ns, in the cgroup that it is in. counts is NULL if it has not run.
void tracked_advance(const struct tracked_scope *scope, struct tracked_thread *thread,
                     const struct thread_state *state, const struct bperf_count *counts,
                     uint64_t time_ns);
void tracked_note_wrap(struct tracked_thread *thread, uint32_t index);
// Notes the lengths of the waits that have ended since the last call.
void tracked_take_lengths(struct tracked_thread *thread, struct record_source *records);

// Fills usage->counts, in the order of `events`, from the growth of the kernel's counts, and from
// the usage's own run time and switches. Updates `reported`.
void tracked_take_counts(struct usage *usage, const struct event_list *events,
                         const struct bperf_count *counts, struct bperf_count *reported,
                         uint64_t unread_ns);
