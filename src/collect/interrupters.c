// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/interrupters.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t ring_bytes(void)
{
    return 2 * (size_t)getpagesize();
}

static void close_on(struct interrupters *interrupters, int cpu)
{
    if (interrupters->rings[cpu])
        munmap(interrupters->rings[cpu], ring_bytes());
    interrupters->rings[cpu] = NULL;
}

static int open_on(struct interrupters *interrupters, int cpu)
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
        interrupters->rings[cpu] = ring;
        status = bpf_map_update_elem(bpf_map__fd(interrupters->programs->bpf->maps.interrupters),
                                     &cpu, &fd, BPF_ANY);
    }
    if (status)
        close_on(interrupters, cpu);
    close(fd);
    return status;
}

int interrupters_open(struct interrupters *interrupters)
{
    int status = 0;

    if (!interrupters->rings)
        interrupters->rings = mem_alloc(interrupters->programs->possible_cpus, sizeof(void *));
    for (int cpu = 0; !status && cpu < interrupters->programs->possible_cpus; cpu++)
        if (!interrupters->rings[cpu])
            status = open_on(interrupters, cpu);
    return status;
}

void interrupters_revive(struct interrupters *interrupters)
{
    for (int cpu = 0; cpu < interrupters->programs->possible_cpus; cpu++) {
        struct cpu_record *record = &interrupters->programs->cpus[cpu];

        if (!record->interrupter_dead)
            continue;
        close_on(interrupters, cpu);
        if (!open_on(interrupters, cpu))
            __atomic_store_n(&record->interrupter_dead, false, __ATOMIC_RELAXED);
    }
}

void interrupters_close(struct interrupters *interrupters)
{
    for (int cpu = 0; interrupters->rings && cpu < interrupters->programs->possible_cpus; cpu++)
        close_on(interrupters, cpu);
    free(interrupters->rings);
    interrupters->rings = NULL;
}
