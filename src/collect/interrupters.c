// SPDX-License-Identifier: GPL-2.0-or-later
// Lets the switch hook interrupt its own CPU. BPF has no call for that, but the kernel does it to
// wake the reader of a perf ring. These rings have no reader, and overwrite themselves.

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collect/internal.h"

static size_t ring_bytes(void)
{
    return 2 * (size_t)getpagesize();
}

static void close_on(struct collector *collector, int cpu)
{
    if (collector->interrupter_rings[cpu])
        munmap(collector->interrupter_rings[cpu], ring_bytes());
    collector->interrupter_rings[cpu] = NULL;
}

static int open_on(struct collector *collector, int cpu)
{
    const struct event event = {.attr = {.size = sizeof(event.attr),
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_BPF_OUTPUT,
                                         .sample_type = PERF_SAMPLE_RAW,
                                         .sample_period = 1,
                                         .wakeup_events = 1}};
    int fd = event_open(&event, cpu, NULL);

    if (fd < 0)
        return fd == -ENODEV ? 0 : fd;

    void *ring = mmap(NULL, ring_bytes(), PROT_READ, MAP_SHARED, fd, 0);
    int status = ring == MAP_FAILED ? -errno : 0;

    if (!status) {
        madvise(ring, ring_bytes(), MADV_DONTFORK);
        collector->interrupter_rings[cpu] = ring;
        status =
            bpf_map_update_elem(bpf_map__fd(collector->bpf->maps.interrupters), &cpu, &fd, BPF_ANY);
    }
    if (status)
        close_on(collector, cpu);
    close(fd);
    return status;
}

int interrupters_open(struct collector *collector)
{
    int status = 0;

    if (!collector->interrupter_rings)
        collector->interrupter_rings = mem_alloc(collector->possible_cpus, sizeof(void *));
    for (int cpu = 0; !status && cpu < collector->possible_cpus; cpu++)
        if (!collector->interrupter_rings[cpu])
            status = open_on(collector, cpu);
    return status;
}

void interrupters_revive(struct collector *collector)
{
    for (int cpu = 0; cpu < collector->possible_cpus; cpu++) {
        struct cpu_record *record = cpu_record_of(collector, cpu);

        if (!record->interrupter_dead)
            continue;
        close_on(collector, cpu);
        if (!open_on(collector, cpu))
            __atomic_store_n(&record->interrupter_dead, false, __ATOMIC_RELAXED);
    }
}

void interrupters_close(struct collector *collector)
{
    for (int cpu = 0; collector->interrupter_rings && cpu < collector->possible_cpus; cpu++)
        close_on(collector, cpu);
    free(collector->interrupter_rings);
    collector->interrupter_rings = NULL;
}
