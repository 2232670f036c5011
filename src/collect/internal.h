// SPDX-License-Identifier: GPL-2.0-or-later
// The collector's state, for the files of this directory.
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdatomic.h>

#include "collect/collector.h"
#include "collect/storm.h"
#include "perf/transient.h"

// The analyzer assumes that a function of a system header frees nothing, and would see a leak.
// NOLINTNEXTLINE(readability-redundant-declaration)
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *s);

#include "bpf/perftop.skel.h"

#define STACK_RING_BYTES (4U << 20)
#define NOTICE_RING_BYTES (1U << 20)

// The ways to run as a thread that has just been switched in, best first.
enum stack_hook {
    HOOK_TRACEPOINT,
    HOOK_KPROBE,
    HOOK_INTERRUPT,
    HOOK_FEXIT,
    HOOK_NONE,
};

struct mapped_array {
    void *memory;
    size_t bytes;
};

struct collector {
    struct perftop_bpf *bpf;
    struct control *control;
    FILE *diagnostics;
    VECTOR(const char *) notes;

    uint8_t call_operands[SYSTEM_CALLS];
    uint32_t capacity;
    VECTOR(uint32_t) unreleased_slots;
    VECTOR(uint64_t) unchosen_cgroups; // belong in the filter, but are not yet in its map
    int possible_cpus;
    struct mapped_array threads;
    struct mapped_array counters;
    struct mapped_array cpus;

    // The events that the kernel counts; the others are derived from the records.
    struct event_list events;
    int *event_fds; // indexed like the perf_events map; -1 where none is open
    struct cpu_list online;
    bool cpus_reopened;
    bool disable_read_trigger;
    bool interrupt_isolated;
    uint64_t
        triggered_ns; // when the last refresh began to read the counters; 0 if it spared no CPU
    bool spares_cpus;
    char slow_read_note[200];

    enum stack_hook hook;
    bool may_interrupt; // in a storm, in place of that hook
    struct storm storm;
    void **interrupter_rings; // by CPU

    // What user space has lost, beside the CPUs' tallies.
    atomic_uint_fast64_t lost_stacks;
    atomic_uint_fast64_t lost_events;

    uint64_t dispatch_ns;            // what entering a tracepoint's hook costs
    uint64_t stack_hook_dispatch_ns; // and entering the stack hook
    struct cpu_stats last_stats;
    uint64_t hooks_ns;

    struct ring_buffer *notice_ring;
    int notice_alarm;
    void (*take_notice)(void *context, const struct notice *notice);
    void *notice_context;
    size_t notice_bytes_left;

    struct ring_buffer *stack_ring;
    int stack_alarm;
    capture_handler *take_capture;
    void *capture_context;
    size_t capture_bytes_left;
    atomic_bool lacks_tid_iterator;
    struct capture completed;
};

static inline struct cpu_record *cpu_record_of(const struct collector *collector, int cpu)
{
    return (struct cpu_record *)collector->cpus.memory + cpu;
}

// Of one thread's counters: whole cache lines, since its neighbours run on other CPUs.
static inline size_t counters_bytes(const struct collector *collector)
{
    return (MAX(collector->events.count, 1) * sizeof(struct bperf_counter) + 63) / 64 * 64;
}

// Runs a program that is not attached. cpu is -1 for this one. Returns its result or an errno.
int program_run(const struct bpf_program *program, int cpu, uint64_t first, uint64_t second);
int program_attach(struct bpf_link **link, const struct bpf_program *program);
// A failure counts as a lost event.
void map_delete(struct collector *collector, const struct bpf_map *map, const void *key);
int slot_release_soon(struct collector *collector, uint32_t slot);
// Puts unchosen_cgroups into the filter's map. Those that fail stay for the next call.
void filter_choose_cgroups(struct collector *collector);
struct cpu_stats cpu_stats_sum(const struct collector *collector);

const char *stack_hook_name(enum stack_hook hook);
bool stack_hook_is_offered(enum stack_hook hook);
// Before loading.
void stack_hook_configure(struct collector *collector, enum stack_hook hook);
int stack_hook_attach(struct collector *collector, enum stack_hook hook);

// On every online CPU that has none.
int interrupters_open(struct collector *collector);
// Replaces those that have failed, as one does once its CPU has been offline.
void interrupters_revive(struct collector *collector);
void interrupters_close(struct collector *collector);

int bperf_open(struct collector *collector, struct error *error);
void bperf_close(struct collector *collector);
int bperf_trigger_all(struct collector *collector, struct error *error);

int rings_open(struct collector *collector);
void rings_close(struct collector *collector);
int enumerate_tasks_run(struct collector *collector);
// Reads the memory that the kernel side has left unread. The result lasts until the next call.
const struct capture *capture_complete(struct collector *collector, const struct capture *capture,
                                       size_t size);

// Chooses what stands in for the features that this kernel lacks: before loading, and after it.
void fallbacks_configure(struct perftop_bpf *bpf);
void fallbacks_announce(struct collector *collector);

// Turns a failure to load or attach into its cause and remedy.
int explain_bpf_failure(int code, const char *step, struct error *error);
bool kernel_has_read_value(void);
// Whether it has the helper at all, for whichever kind of program.
bool kernel_knows_helper(enum bpf_func_id helper, const char *name);
bool kernel_has_exit_tracepoint(void);
bool kernel_has_interrupt_tracepoint(void);
bool kernel_has_kprobes(void);
