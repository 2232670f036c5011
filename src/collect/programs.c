// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/programs.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/kernel_abi.h"

#define STACKS_PER_PAUSE 256

static size_t array_bytes(const struct bpf_map *map)
{
    return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *map_array(const struct bpf_map *map)
{
    void *memory =
        mmap(NULL, array_bytes(map), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

    return memory == MAP_FAILED ? NULL : memory;
}

int programs_map(struct programs *programs)
{
    const struct perftop_bpf *bpf = programs->bpf;

    programs->control = &bpf->bss->control;
    programs->threads = map_array(bpf->maps.threads);
    programs->counters = programs->threads ? map_array(bpf->maps.counters) : NULL;
    programs->cpus = programs->counters ? map_array(bpf->maps.cpus) : NULL;
    programs->pythons = programs->cpus ? map_array(bpf->maps.pythons) : NULL;
    return programs->pythons ? 0 : -errno;
}

void programs_unload(struct programs *programs)
{
    if (programs->threads)
        munmap(programs->threads, array_bytes(programs->bpf->maps.threads));
    if (programs->counters)
        munmap(programs->counters, array_bytes(programs->bpf->maps.counters));
    if (programs->cpus)
        munmap(programs->cpus, array_bytes(programs->bpf->maps.cpus));
    if (programs->pythons)
        munmap(programs->pythons, array_bytes(programs->bpf->maps.pythons));
    perftop_bpf__destroy(programs->bpf);
    programs->bpf = NULL;
}

int programs_run(const struct bpf_program *program, int cpu, uint64_t first, uint64_t second)
{
    uint64_t arguments[] = {first, second};
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments, .ctx_size_in = sizeof(arguments),
                .flags = cpu < 0 ? 0 : BPF_F_TEST_RUN_ON_CPU, .cpu = MAX(cpu, 0));
    int status = RETRY_TRANSIENT(bpf_prog_test_run_opts(bpf_program__fd(program), &options));

    return status ? status : (int)options.retval;
}

int programs_attach(struct bpf_link **link, const struct bpf_program *program)
{
    *link = bpf_program__attach(program);
    return *link ? 0 : -errno;
}

int programs_iterate(struct programs *programs, const struct bpf_program *program, pid_t tid,
                     void (*on_pause)(void *context), void *context)
{
    struct iterator_scope scope = {.tid = tid};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = tid ? (void *)&scope : NULL,
                .iter_info_len = tid ? sizeof(scope) : 0);
    int link = bpf_link_create(bpf_program__fd(program), 0, BPF_TRACE_ITER, &options);

    if (link < 0)
        return link;

    int iterator = bpf_iter_create(link);
    int status = iterator < 0 ? iterator : -EAGAIN;
    while (status == -EAGAIN || status == -EINTR) {
        char nothing;

        programs->bpf->bss->fetch_allowance = STACKS_PER_PAUSE;
        status = read(iterator, &nothing, 1) < 0 ? -errno : 0;
        if (on_pause)
            on_pause(context);
    }
    if (iterator >= 0)
        close(iterator);
    close(link);
    return status;
}

void programs_delete_key(struct programs *programs, const struct bpf_map *map, const void *key)
{
    int status = RETRY_TRANSIENT(bpf_map_delete_elem(bpf_map__fd(map), key));

    programs->lost_events += status && status != -ENOENT;
}

// A writer runs with interrupts off, so only a stolen virtual CPU keeps a count odd for long.
static uint32_t sequence_begin(const __u32 *sequence)
{
    for (unsigned tries = 1;; tries++) {
        uint32_t value = __atomic_load_n(sequence, __ATOMIC_ACQUIRE);

        if (value % 2 == 0)
            return value;
        if (tries % 1024 == 0)
            sched_yield();
    }
}

static bool sequence_moved(const __u32 *sequence, uint32_t began)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return __atomic_load_n(sequence, __ATOMIC_RELAXED) != began;
}

static void copy_counts(const struct programs *programs, const struct bperf_counter *counters,
                        bool saved, struct bperf_count *out)
{
    for (size_t i = 0; i < programs->events.count; i++)
        out[i] = saved ? counters[i].saved : counters[i].now;
}

bool programs_read_thread(const struct programs *programs, uint32_t slot, bool at_cut,
                          struct thread_reading *out)
{
    const struct thread_record *record = &programs->threads[slot];
    const void *counters = programs->counters + slot * programs_counters_bytes(programs);
    uint32_t sequence;

    if (!__atomic_load_n(&record->used, __ATOMIC_ACQUIRE))
        return false;
    do {
        sequence = sequence_begin(&record->sequence);
        out->is_latest = !at_cut || record->stamp.cuts != programs->control->stamp.cuts;
        out->state = out->is_latest ? record->state : record->saved;
        if (out->is_latest) {
            uint64_t waking_ns = __atomic_load_n(&record->waking_ns, __ATOMIC_RELAXED);

            out->state.woken_ns = waking_ns == record->stale_waking_ns ? 0 : waking_ns;
        }
        out->identity = record->identity;
        copy_counts(programs, counters, !out->is_latest, out->counts);
    } while (sequence_moved(&record->sequence, sequence));
    out->identity.comm[COMM_BYTES - 1] = '\0';
    // A thread that got its record after the cut has no saved state.
    return out->state.since_ns != 0;
}

void programs_read_routines(const struct programs *programs, uint32_t slot,
                            struct routine_table *out)
{
    const struct thread_record *record = &programs->threads[slot];
    uint32_t sequence;

    do {
        sequence = sequence_begin(&record->sequence);
        *out = record->routines;
    } while (sequence_moved(&record->sequence, sequence));
}

void programs_read_cpu(const struct programs *programs, int cpu, struct cpu_reading *out)
{
    const struct cpu_record *record = &programs->cpus[cpu];
    uint32_t sequence;

    do {
        sequence = sequence_begin(&record->sequence);

        bool saved = record->cuts == programs->control->stamp.cuts;
        out->state = saved ? record->saved : record->state;
        copy_counts(programs, record->counters, saved, out->counts);
    } while (sequence_moved(&record->sequence, sequence));
}

struct cpu_stats programs_sum_stats(const struct programs *programs)
{
    struct cpu_stats sum = {0};

    for (int cpu = 0; cpu < programs->possible_cpus; cpu++) {
        const struct cpu_stats *stats = &programs->cpus[cpu].stats;

        sum.switches += stats->switches;
        sum.timed_switches += stats->timed_switches;
        sum.timed_switch_ns += stats->timed_switch_ns;
        sum.capture_ns += stats->capture_ns;
        sum.waking_ns += stats->waking_ns;
        sum.uncaptured_stacks += stats->uncaptured_stacks;
        sum.lost_stacks += stats->lost_stacks;
        sum.lost_threads += stats->lost_threads;
        sum.lost_events += stats->lost_events;
    }
    return sum;
}
