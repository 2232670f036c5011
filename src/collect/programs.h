// SPDX-License-Identifier: GPL-2.0-or-later
// The loaded BPF programs and their mapped records, which both collection threads use.
//
// Private to this folder, since it points into kernel memory. The struct is written only while
// loading, apart from its atomic members.
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdatomic.h>
#include <stdio.h>

#include "collect/kernel_types.h"
#include "collect/record_source.h"
#include "perf/event.h"
#include "perf/transient.h"

// The analyzer assumes that a function of a system header frees nothing, and would see a leak.
// NOLINTNEXTLINE(readability-redundant-declaration)
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *s);

#include "bpf/perftop.skel.h"

struct programs {
    struct perftop_bpf *bpf;
    struct kernel_types types;
    struct control *control;
    struct thread_record *threads; // by slot
    char *counters;                // by slot, programs_counters_bytes() each
    struct cpu_record *cpus;
    struct python_tables *pythons;
    uint32_t capacity; // in slots
    int possible_cpus;
    struct event_list events; // those that the kernel counts; the others derive from the records
    bool spares_cpus;         // some are isolated, and must not be interrupted
    FILE *diagnostics;        // may be NULL
    VECTOR(const char *) notes;
    // What user space has lost, beside the losses in each CPU's stats.
    atomic_uint_fast64_t lost_stacks;
    atomic_uint_fast64_t lost_events;
};

// Of one thread's counters: whole cache lines, since its neighbours run on other CPUs.
static inline size_t programs_counters_bytes(const struct programs *programs)
{
    return (MAX(programs->events.count, 1) * sizeof(struct bperf_counter) + 63) / 64 * 64;
}

// After loading.
int programs_map(struct programs *programs);
void programs_unload(struct programs *programs);

// Runs a program that is not attached. cpu is -1 for this one. Returns its result or an errno.
int programs_run(const struct bpf_program *program, int cpu, uint64_t first, uint64_t second);
int programs_attach(struct bpf_link **link, const struct bpf_program *program);
// Runs a task iterator over one thread, or over all for tid 0. It pauses after a batch of stacks,
// so that `on_pause`, which may be NULL, can empty their ring.
int programs_iterate(struct programs *programs, const struct bpf_program *program, pid_t tid,
                     void (*on_pause)(void *context), void *context);
// A failure counts as a lost event.
void programs_delete_key(struct programs *programs, const struct bpf_map *map, const void *key);

// Consistent copies of records that the kernel goes on writing; see struct record_source_ops.
bool programs_read_thread(const struct programs *programs, uint32_t slot, bool at_cut,
                          struct thread_reading *out);
void programs_read_routines(const struct programs *programs, uint32_t slot,
                            struct routine_table *out);
void programs_read_cpu(const struct programs *programs, int cpu, struct cpu_reading *out);
struct cpu_stats programs_sum_stats(const struct programs *programs);
