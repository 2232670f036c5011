// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps each event open once on every online CPU, and has them read before a cut.

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "collect/internal.h"

static void close_cpu(struct collector *collector, int cpu)
{
    for (size_t i = 0; i < collector->events.count; i++) {
        int *fd = &collector->event_fds[cpu * collector->events.count + i];

        if (*fd >= 0)
            close(*fd);
        *fd = -1;
    }
}

static int open_cpu(struct collector *collector, int cpu, struct error *error)
{
    struct cpu_record *record = cpu_record_of(collector, cpu);
    int map = bpf_map__fd(collector->bpf->maps.perf_events);

    close_cpu(collector, cpu);
    for (size_t i = 0; i < collector->events.count; i++) {
        uint32_t index = cpu * collector->events.count + i;
        int fd = event_open(&collector->events.events[i], cpu, error);

        // It has just gone offline again.
        if (fd == -ENODEV)
            return 0;
        if (fd < 0)
            return fd;
        collector->event_fds[index] = fd;
        if (bpf_map_update_elem(map, &index, &fd, BPF_ANY))
            return explain_bpf_failure(-errno, "read a counter from BPF", error);
    }
    __atomic_store_n(&record->valid_baselines, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&record->counters_dead, false, __ATOMIC_RELAXED);
    return 0;
}

static int follow_online_cpus(struct collector *collector, struct error *error)
{
    struct cpu_list online;
    int status = cpu_list_read(&online, CPUS_ONLINE);

    if (status)
        return status == -EMFILE ? explain_bpf_failure(status, "list the CPUs", error)
                                 : error_set(error, status, "cannot read %s: %s; mount sysfs",
                                             CPUS_ONLINE, strerror(-status));
    while (online.numbers.count &&
           online.numbers.items[online.numbers.count - 1] >= collector->possible_cpus)
        online.numbers.count--;
    VECTOR_FOR_EACH (cpu, &online.numbers)
        if (!status && (!cpu_list_contains(&collector->online, *cpu) ||
                        cpu_record_of(collector, *cpu)->counters_dead))
            status = open_cpu(collector, *cpu, error);
    cpu_list_deinit(&collector->online);
    collector->online = online;
    return status;
}

int bperf_open(struct collector *collector, struct error *error)
{
    size_t count = collector->possible_cpus * collector->events.count;

    collector->event_fds = mem_alloc(count, sizeof(int));
    for (size_t i = 0; i < count; i++)
        collector->event_fds[i] = -1;
    return follow_online_cpus(collector, error);
}

void bperf_close(struct collector *collector)
{
    for (int cpu = 0; collector->event_fds && cpu < collector->possible_cpus; cpu++)
        close_cpu(collector, cpu);
    free(collector->event_fds);
    cpu_list_deinit(&collector->online);
}

int bperf_trigger_all(struct collector *collector, struct error *error)
{
    VECTOR_FOR_EACH (cpu, &collector->online.numbers) {
        int status = program_run(collector->bpf->progs.bperf_read_trigger, *cpu, 0, 0);

        // ENXIO: it has just gone offline.
        if (status < 0 && status != -ENXIO)
            return explain_bpf_failure(status, "read the counters", error);
    }
    return 0;
}

int collector_cut(struct collector *collector, uint64_t *cut_ns, struct error *error)
{
    int status = collector->disable_read_trigger ? 0 : bperf_trigger_all(collector, error);

    if (status)
        return status;
    status = program_run(collector->bpf->progs.make_cut, -1, 0, 0);
    if (status)
        return explain_bpf_failure(status, "end the interval", error);
    *cut_ns = collector->control->cut_ns;
    return follow_online_cpus(collector, error);
}

uint32_t collector_cut_count(const struct collector *collector)
{
    return collector->control->stamp.cuts;
}

const struct cpu_list *collector_online_cpus(const struct collector *collector)
{
    return &collector->online;
}
