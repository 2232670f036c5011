// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sample_filter.h"

#include <errno.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/table.h"
#include "collect/programs.h"
#include "collect/ring_reader.h"
#include "collect/support.h"

#include "bpf/sampling.skel.h"

// The ring holds about a second of samples that have 100 Python frames.
#define BYTES_PER_SAMPLE 2048
#define MIN_RING_BYTES (256 << 10)
#define MAX_RING_BYTES (16 << 20)
// Between the program's reading of the clock and perf's. Samples are at least twice that apart.
#define MAX_SKEW_NS (50 * NS_PER_US)
// A virtual CPU can be descheduled between the two, whose order depends on the kernel.
#define MIN_REACH_NS (NS_PER_MS / 2)
#define UNCLAIMED_NS (2 * NS_PER_S)

// One thread's, oldest first.
struct supplement_queue {
    VECTOR(struct sample_supplement *) samples;
    size_t claimed;
};

struct sample_filter {
    struct sampling_bpf *bpf;
    struct ring_reader ring;
    struct table queues; // by tid
    uint64_t half_period_ns;
};

static int load(struct sampling_bpf *filter, const struct perftop_bpf *bpf, uint32_t hz)
{
    const struct {
        struct bpf_map *own, *shared;
    } maps[] = {
        {filter->maps.threads, bpf->maps.threads},
        {filter->maps.slot_by_task, bpf->maps.slot_by_task},
        {filter->maps.bounce_buffers, bpf->maps.bounce_buffers},
        {filter->maps.pythons, bpf->maps.pythons},
    };
    uint32_t ring_bytes = MIN_RING_BYTES;
    int status = 0;

    while (ring_bytes < MIN((uint64_t)hz * get_nprocs() * BYTES_PER_SAMPLE, MAX_RING_BYTES))
        ring_bytes *= 2;
    bpf_map__set_max_entries(filter->maps.supplement_ring, ring_bytes);
    filter->rodata->has_loop = bpf->rodata->iterator_may_sleep;
    FOR_EACH (map, maps, ARRAY_LEN(maps))
        status = status ?: bpf_map__reuse_fd(map->own, bpf_map__fd(map->shared));
    return status ?: sampling_bpf__load(filter);
}

int sample_filter_create(struct collector *collector, const struct sample_scope *scope, uint32_t hz,
                         struct sample_filter **out, struct error *error)
{
    if (kernel_types_require_own(&collector_programs(collector)->types, "sampling needs", error))
        return -ENOTSUP;

    struct sample_filter *filter = NEW(struct sample_filter);
    int status = -ENOMEM;

    filter->half_period_ns = NS_PER_S / 2 / hz;
    filter->bpf = sampling_bpf__open();
    if (filter->bpf) {
        filter->bpf->rodata->scope = *scope;
        status = load(filter->bpf, collector_programs(collector)->bpf, hz)
                     ?: ring_reader_init(&filter->ring, filter->bpf->maps.supplement_ring);
    }
    if (status) {
        sample_filter_destroy(filter);
        return support_explain_failure(status, "load the filter for samples", error);
    }
    *out = filter;
    return 0;
}

// Frees the samples that have been claimed or are older than *before_ns. True if none is left.
static bool drop_old(void *value, void *before_ns)
{
    struct supplement_queue *queue = value;
    size_t kept = 0;

    for (size_t i = 0; i < queue->samples.count; i++) {
        if (i < queue->claimed || queue->samples.items[i]->time_ns < *(uint64_t *)before_ns)
            free(queue->samples.items[i]);
        else
            queue->samples.items[kept++] = queue->samples.items[i];
    }
    queue->samples.count = kept;
    queue->claimed = 0;
    if (kept)
        return false;
    VECTOR_FREE(&queue->samples);
    free(queue);
    return true;
}

void sample_filter_destroy(struct sample_filter *filter)
{
    table_sweep(&filter->queues, drop_old, &(uint64_t){UINT64_MAX});
    table_deinit(&filter->queues);
    ring_reader_deinit(&filter->ring);
    sampling_bpf__destroy(filter->bpf);
    free(filter);
}

int sample_filter_fd(const struct sample_filter *filter)
{
    return bpf_program__fd(filter->bpf->progs.keep_sample);
}

static void enqueue(void *context, const void *record, size_t size)
{
    struct sample_filter *filter = context;
    struct sample_supplement *sample = memcpy(mem_resize(NULL, 1, size), record, size);
    struct supplement_queue *queue = table_get(&filter->queues, sample->tid);

    if (!queue) {
        queue = NEW(struct supplement_queue);
        table_add(&filter->queues, sample->tid, queue);
    }
    VECTOR_PUSH(&queue->samples, sample);
}

void sample_filter_drain(struct sample_filter *filter)
{
    table_sweep(&filter->queues, drop_old, &(uint64_t){clock_now_ns() - UNCLAIMED_NS});
    ring_reader_drain(&filter->ring, enqueue, filter);
}

// The oldest that is unclaimed, unless it is later than until_ns.
static const struct sample_supplement *claim(struct supplement_queue *queue, uint64_t until_ns)
{
    return queue && queue->claimed < queue->samples.count &&
                   queue->samples.items[queue->claimed]->time_ns <= until_ns
               ? queue->samples.items[queue->claimed++]
               : NULL;
}

const struct sample_supplement *sample_filter_supplement(struct sample_filter *filter, pid_t tid,
                                                         uint64_t time_ns)
{
    struct supplement_queue *queue = table_get(&filter->queues, tid);
    const struct sample_supplement *found = NULL, *next;

    while ((next = claim(queue, time_ns + MAX_SKEW_NS)))
        found = next;
    if (found && found->time_ns + MAX(filter->half_period_ns, MIN_REACH_NS) >= time_ns)
        return found;
    return claim(queue, time_ns + filter->half_period_ns);
}
