// SPDX-License-Identifier: GPL-2.0-or-later
// Drives the task iterators: the census at the start, and the stacks of open waits.

#include <errno.h>
#include <unistd.h>

#include "collect/internal.h"

// Setting up an iterator for one thread costs about as much as passing over this many.
#define WORK_PER_VISIT 24
#define STACKS_PER_PAUSE 256

// Runs one pass over a thread, or over all for tid 0. `take` is NULL for a pass without stacks.
static int iterate(struct collector *collector, const struct bpf_program *program, pid_t tid,
                   capture_handler *take, void *context)
{
    union bpf_iter_link_info scope = {.task.tid = tid};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = tid ? &scope : NULL,
                .iter_info_len = tid ? sizeof(scope) : 0);
    int link = bpf_link_create(bpf_program__fd(program), 0, BPF_TRACE_ITER, &options);

    if (link < 0)
        return link;

    int iterator = bpf_iter_create(link);
    int status = iterator < 0 ? iterator : -EAGAIN;
    while (status == -EAGAIN || status == -EINTR) {
        char nothing;

        collector->bpf->bss->fetch_allowance = STACKS_PER_PAUSE;
        status = read(iterator, &nothing, 1) < 0 ? -errno : 0;
        if (take)
            collector_drain_captures(collector, take, context);
    }
    if (iterator >= 0)
        close(iterator);
    close(link);
    return status;
}

int enumerate_tasks_run(struct collector *collector)
{
    return iterate(collector, collector->bpf->progs.enumerate_tasks, 0, NULL, NULL);
}

uint64_t collector_fetch_work(const struct collector *collector, size_t count, size_t thread_count)
{
    if (!count)
        return 0;
    return atomic_load(&collector->lacks_tid_iterator) ? thread_count
                                                       : MIN(count * WORK_PER_VISIT, thread_count);
}

// -EOPNOTSUPP if this kernel's iterator cannot be aimed at a thread: some accept the tid and visit
// none.
static int visit(struct collector *collector, const struct fetch_target *target,
                 capture_handler *take, void *context)
{
    const struct thread_record *record = collector_record(collector, target->slot);
    uint32_t sequence = record->sequence;
    int status =
        iterate(collector, collector->bpf->progs.fetch_open_waits, target->tid, take, context);

    if (!status && record->fetch == FETCH_WHOLE && record->sequence == sequence &&
        record->state.phase == PHASE_BLOCKED && record->identity.tid == target->tid)
        return -EOPNOTSUPP;
    return status;
}

static size_t count_requested(const struct collector *collector, const struct fetch_target *targets,
                              size_t count)
{
    size_t requested = 0;

    FOR_EACH (target, targets, count)
        requested += collector_record(collector, target->slot)->fetch != FETCH_NONE;
    return requested;
}

static uint64_t fetch_requested(struct collector *collector, const struct fetch_target *targets,
                                size_t count, size_t thread_count, capture_handler *take,
                                void *context)
{
    size_t requested = count_requested(collector, targets, count);
    uint64_t work = collector_fetch_work(collector, requested, thread_count);
    int status = 0;

    for (size_t i = 0; !status && i < count && work < thread_count; i++)
        if (collector_record(collector, targets[i].slot)->fetch)
            status = visit(collector, &targets[i], take, context);
    if (status && !error_is_transient(status)) {
        atomic_store(&collector->lacks_tid_iterator, true);
        work = thread_count;
    }
    if (requested && work >= thread_count)
        status = iterate(collector, collector->bpf->progs.fetch_open_waits, 0, take, context);
    // The next refresh asks again for the waits that are still open then.
    if (status)
        collector->lost_stacks += count_requested(collector, targets, count);
    return work;
}

uint64_t collector_fetch(struct collector *collector, const struct fetch_target *targets,
                         size_t count, size_t thread_count, capture_handler *take, void *context)
{
    FOR_EACH (target, targets, count)
        collector_record(collector, target->slot)->fetch = FETCH_WHOLE;

    uint64_t work = fetch_requested(collector, targets, count, thread_count, take, context);
    bool retry = false;

    // Those whose memory map was locked get a second chance, once its holder has had one.
    FOR_EACH (target, targets, count) {
        struct thread_record *record = collector_record(collector, target->slot);

        if (record->fetch == FETCH_WHOLE)
            record->fetch = FETCH_NONE;
        retry |= record->fetch == FETCH_ANYHOW;
    }
    if (!retry)
        return work;
    usleep(2000);
    return work + fetch_requested(collector, targets, count, thread_count, take, context);
}
