// SPDX-License-Identifier: GPL-2.0-or-later
// Loads and attaches the kernel side, and hands out its raw records (bpf/shared.h).
//
// The functions are grouped by the thread that may call them; the two groups may run at once.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"
#include "bpf/shared.h"
#include "perf/cpus.h"
#include "perf/event.h"

#define COLLECTOR_MAX_THREADS (4U << 20) // the kernel's own limit on pids

struct collector;

struct collector_options {
    const struct event_list *events;
    const uint8_t *call_operands; // SYSTEM_CALLS of enum call_operand
    uint32_t max_threads;         // 0: follow the machine
    FILE *diagnostics;            // may be NULL
    bool interrupt_isolated;
    bool disable_read_trigger;
};

int collector_create(const struct collector_options *options, struct collector **out,
                     struct error *error);
void collector_destroy(struct collector *collector);
// What this kernel lacks, a line each; NULL past the last.
const char *collector_note(const struct collector *collector, size_t index);
// Where -v prints; NULL without it.
FILE *collector_diagnostics(const struct collector *collector);
// The root of perftop's cgroup namespace.
uint64_t collector_root_cgroup_id(const struct collector *collector);

// For the thread that keeps the totals.

// Reads the counters on every busy CPU, then marks the moment that the records are read as of.
int collector_cut(struct collector *collector, uint64_t *cut_ns, struct error *error);
// As of the last cut.
const struct cpu_list *collector_online_cpus(const struct collector *collector);
// Whether a CPU has come online, or gone and returned, between the last call and the last cut.
bool collector_take_cpu_arrival(struct collector *collector);

struct collector_filter {
    uint8_t required_marks;
    uint8_t marks_for_children;
    bool by_uid;
    uid_t uid;
    const uint64_t *cgroup_ids;
    size_t cgroup_count;
};

int collector_set_filter(struct collector *collector, const struct collector_filter *filter,
                         struct error *error);

// Asks for a NOTICE_LAUNCH when the thread with MARK_COMMAND calls exec.
void collector_await_launch(struct collector *collector);

// In the filter, for a group that has been removed and made again.
void collector_replace_cgroup(struct collector *collector, uint64_t old_id, uint64_t new_id);

// A live record, in one array with the others. Read it only through collector_read_thread(), but
// for single fields.
struct thread_record *collector_record(const struct collector *collector, uint32_t slot);
uint32_t collector_capacity(const struct collector *collector);

struct thread_reading {
    struct thread_state state;
    struct thread_identity identity;
    struct bperf_count counts[BPERF_MAX_EVENTS];
    bool is_latest; // the record has had no event since
};

// A thread as of the last cut, or else as it is now. False if it had no record then.
bool collector_read_thread(const struct collector *collector, uint32_t slot, bool at_cut,
                           struct thread_reading *out);
// For the record of a dead thread, once it has been read.
void collector_free_slot(struct collector *collector, uint32_t slot);
// Hands the kernel the freed slots that it does not have yet. After a failure the rest wait
// for the next call.
int collector_release_slots(struct collector *collector);

struct cpu_reading {
    struct cpu_state state;
    struct bperf_count counts[BPERF_MAX_EVENTS];
};

void collector_read_cpu(const struct collector *collector, int cpu, struct cpu_reading *out);

// Running totals of all CPUs.
struct collector_stats {
    uint64_t lost_stacks;
    uint64_t lost_threads;
    uint64_t lost_events;
    uint64_t hooks_ns; // an estimate
};

void collector_read_stats(struct collector *collector, struct collector_stats *out);

int collector_notice_fd(const struct collector *collector);
void collector_drain_notices(struct collector *collector,
                             void (*take)(void *context, const struct notice *notice),
                             void *context);
// The kernel names the group again if it meets it again.
void collector_forget_cgroup(struct collector *collector, uint64_t id);

// For the thread that resolves stacks.

typedef void capture_handler(void *context, const struct capture *capture);

int collector_capture_fd(const struct collector *collector);
// Takes at most one ring's worth, so that a storm cannot keep it from returning.
void collector_drain_captures(struct collector *collector, capture_handler *take, void *context);
// When thrifty, an exec does not send its command line.
void collector_set_sampling(struct collector *collector, uint64_t quantum_ns, bool over_budget);
// Call it a few times a second: in a storm of switches, it changes to a cheaper stack hook.
void collector_steer_stack_hook(struct collector *collector, uint64_t now_ns);
// A hint: it can be wrong either way.
bool collector_watches_pid(const struct collector *collector, pid_t pid);

struct fetch_target {
    uint32_t slot;
    pid_t tid;
};

// Takes the stacks of waits that are still open. thread_count, of the whole machine, decides
// between visiting each target and one pass over all. Returns the work done, in tasks passed over.
uint64_t collector_fetch(struct collector *collector, const struct fetch_target *targets,
                         size_t count, size_t thread_count, capture_handler *take, void *context);
// What collector_fetch() would return.
uint64_t collector_fetch_work(const struct collector *collector, size_t count, size_t thread_count);
