// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/bpf_captures.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "collect/census.h"
#include "collect/proc_files.h"
#include "collect/ring_reader.h"
#include "collect/stack_hook.h"
#include "collect/unread_memory.h"

// Setting up an iterator for one thread costs about as much as passing over this many.
#define WORK_PER_VISIT 24
#define MAP_LOCK_PAUSE_US 2000
// A thread that no iterator reaches is left out of this many fetches.
#define UNREACHED_FETCHES 100

struct bpf_captures {
    struct capture_source base;
    struct census_taker census_taker;
    struct programs *programs;
    struct stack_hook *hook;
    struct ring_reader ring;
    bool lacks_tid_iterator;
    bool has_visited_thread; // that is not its process's first, which proves that iterator
    capture_handler *take;   // of the drain or fetch that is under way
    void *context;
    struct capture completed;
};

static int wakeup_fd(const struct capture_source *base)
{
    const struct bpf_captures *source = (const struct bpf_captures *)base;

    return source->ring.wakeup_fd;
}

static void on_capture(void *context, const void *record, size_t size)
{
    struct bpf_captures *source = context;
    const struct capture *capture = record;

    if (capture->flags & (CAPTURE_LEFT_UNREAD | CAPTURE_NAMES_KERNEL)) {
        capture = memcpy(&source->completed, record, MIN(size, sizeof(*capture)));
        if (capture->flags & CAPTURE_NAMES_KERNEL)
            proc_read_kernel_names(&source->completed);
        unread_memory_fill(source->programs, &source->completed);
    }
    source->take(source->context, capture);
}

static void drain(void *context)
{
    struct bpf_captures *source = context;

    ring_reader_drain(&source->ring, on_capture, source);
}

static void drain_ring(struct capture_source *base, capture_handler *take, void *context)
{
    struct bpf_captures *source = (struct bpf_captures *)base;

    source->take = take;
    source->context = context;
    stack_hook_revive(source->hook);
    drain(source);
}

// Every CPU has the control in its cache, so it is written only to change it.
static void set_quanta(struct capture_source *base, const uint64_t quanta_ns[PACES],
                       bool over_budget)
{
    struct bpf_captures *source = (struct bpf_captures *)base;
    struct control *control = source->programs->control;

    if (control->over_budget != over_budget)
        control->over_budget = over_budget;
    for (int pace = 0; pace < PACES; pace++)
        if (control->quanta_ns[pace] != quanta_ns[pace])
            __atomic_store_n(&control->quanta_ns[pace], quanta_ns[pace], __ATOMIC_RELAXED);
}

static uint64_t spent_ns(const struct capture_source *base)
{
    const struct bpf_captures *source = (const struct bpf_captures *)base;

    return programs_sum_stats(source->programs).capture_ns;
}

static bool watches_pid(const struct capture_source *base, pid_t pid)
{
    const struct bpf_captures *source = (const struct bpf_captures *)base;

    return source->programs->bpf->bss->watched_pid_hints[(uint32_t)pid % WATCHED_PID_HINTS];
}

static bool add_python(struct capture_source *base, const struct python_process *process)
{
    struct bpf_captures *source = (struct bpf_captures *)base;
    struct python_process *entry =
        &source->programs->pythons->processes[process->pid % PYTHON_PROCESSES];

    if (entry->pid != process->pid || entry->interpreters != process->interpreters) {
        __atomic_store_n(&entry->pid, 0, __ATOMIC_SEQ_CST);
        entry->interpreters = process->interpreters;
        entry->layout = process->layout;
        __atomic_store_n(&entry->pid, process->pid, __ATOMIC_SEQ_CST);
    }
    return source->programs->bpf->rodata->iterator_may_sleep;
}

static bool still_waits(const struct capture_source *base, const struct capture *capture)
{
    const struct bpf_captures *source = (const struct bpf_captures *)base;
    struct thread_reading now;

    return programs_read_thread(source->programs, capture->wait.slot, false, &now) &&
           now.state.phase == PHASE_BLOCKED && now.state.since_ns == capture->wait.span.start_ns;
}

static uint64_t fetch_work(const struct capture_source *base, size_t count, size_t thread_count)
{
    const struct bpf_captures *source = (const struct bpf_captures *)base;

    if (!count || source->programs->types.needs_raw_hooks)
        return count * WORK_PER_VISIT;
    return source->lacks_tid_iterator ? thread_count : MIN(count * WORK_PER_VISIT, thread_count);
}

static int iterate(struct bpf_captures *source, pid_t tid)
{
    return programs_iterate(source->programs, source->programs->bpf->progs.fetch_open_waits, tid,
                            drain, source);
}

// -EOPNOTSUPP if the iterator did not reach the thread, and may be one of those that accept a tid
// and visit none.
static int visit(struct bpf_captures *source, const struct fetch_target *target)
{
    struct thread_record *record = &source->programs->threads[target->slot];
    uint32_t sequence = record->sequence;
    int status = iterate(source, target->tid);

    source->has_visited_thread |= !record->fetch && target->tid != record->identity.pid;
    if (status || record->fetch != FETCH_WHOLE || record->sequence != sequence ||
        record->state.phase != PHASE_BLOCKED || record->identity.tid != target->tid)
        return status;
    if (!source->has_visited_thread)
        return -EOPNOTSUPP;
    record->fetch = FETCH_UNREACHED + UNREACHED_FETCHES;
    return 0;
}

static bool is_requested(const struct thread_record *record)
{
    return record->fetch == FETCH_WHOLE || record->fetch == FETCH_ANYHOW;
}

static size_t count_requested(const struct bpf_captures *source, const struct fetch_target *targets,
                              size_t count)
{
    size_t requested = 0;

    FOR_EACH (target, targets, count)
        requested += is_requested(&source->programs->threads[target->slot]);
    return requested;
}

static void fetch_by_slot(struct bpf_captures *source, const struct fetch_target *targets,
                          size_t count)
{
    struct programs *programs = source->programs;

    FOR_EACH (target, targets, count) {
        if (!is_requested(&programs->threads[target->slot]))
            continue;
        drain(source);
        programs->bpf->bss->fetch_allowance = 1;
        programs->lost_stacks +=
            programs_run(programs->bpf->progs.fetch_open_waits, -1, target->slot, 0) < 0;
    }
    drain(source);
}

static void fetch_requested(struct bpf_captures *source, const struct fetch_target *targets,
                            size_t count, size_t thread_count)
{
    if (source->programs->types.needs_raw_hooks) {
        fetch_by_slot(source, targets, count);
        return;
    }

    size_t requested = count_requested(source, targets, count);
    bool passes_over_all = fetch_work(&source->base, requested, thread_count) >= thread_count;
    struct thread_record *records = source->programs->threads;
    struct thread_record *missed = NULL;
    int status = 0;

    for (size_t i = 0; !status && i < count && !passes_over_all; i++) {
        missed = &records[targets[i].slot];
        if (is_requested(missed))
            status = visit(source, &targets[i]);
    }
    if (status && !error_is_transient(status)) {
        status = iterate(source, 0);
        // If a pass over all misses it too, the fault lies with the thread and not with the kernel.
        source->lacks_tid_iterator = missed->fetch != FETCH_WHOLE;
        FOR_EACH (target, targets, status ? 0 : count)
            if (records[target->slot].fetch == FETCH_WHOLE)
                records[target->slot].fetch = FETCH_UNREACHED + UNREACHED_FETCHES;
    } else if (requested && passes_over_all) {
        status = iterate(source, 0);
    }
    // The next refresh asks again for the waits that are still open then.
    if (status)
        source->programs->lost_stacks += count_requested(source, targets, count);
}

static void fetch(struct capture_source *base, const struct fetch_target *targets, size_t count,
                  size_t thread_count, capture_handler *take, void *context)
{
    struct bpf_captures *source = (struct bpf_captures *)base;
    struct thread_record *records = source->programs->threads;
    bool retry = false;

    source->take = take;
    source->context = context;
    FOR_EACH (target, targets, count) {
        __u8 *request = &records[target->slot].fetch;

        *request = *request > FETCH_UNREACHED ? *request - 1 : FETCH_WHOLE;
    }
    fetch_requested(source, targets, count, thread_count);
    // The iterator marks those whose memory map was locked. They are tried again after a pause.
    FOR_EACH (target, targets, count) {
        if (records[target->slot].fetch == FETCH_WHOLE)
            records[target->slot].fetch = FETCH_NONE;
        retry |= records[target->slot].fetch == FETCH_ANYHOW;
    }
    if (!retry)
        return;
    usleep(MAP_LOCK_PAUSE_US);
    fetch_requested(source, targets, count, thread_count);
}

static void prepare_census(struct capture_source *base)
{
    struct bpf_captures *source = (struct bpf_captures *)base;

    census_taker_load(&source->census_taker, &source->programs->types);
}

static int list_owners(struct capture_source *base, struct census *census)
{
    return census_taker_list(&((struct bpf_captures *)base)->census_taker, census);
}

int bpf_captures_create(struct programs *programs, struct stack_hook *hook, bool has_tid_iterator,
                        struct capture_source **out)
{
    static const struct capture_hook_ops hooks = {set_quanta, spent_ns, watches_pid, add_python,
                                                  prepare_census};
    static const struct capture_source_ops ops = {wakeup_fd,  drain_ring,  still_waits, fetch,
                                                  fetch_work, list_owners, &hooks};
    struct bpf_captures *source = NEW(struct bpf_captures);

    *out = &source->base;
    source->base.ops = &ops;
    source->programs = programs;
    source->hook = hook;
    source->lacks_tid_iterator = !has_tid_iterator;
    return ring_reader_init(&source->ring, programs->bpf->maps.stack_ring);
}

void bpf_captures_destroy(struct capture_source *base)
{
    struct bpf_captures *source = (struct bpf_captures *)base;

    if (!source)
        return;
    census_taker_deinit(&source->census_taker);
    ring_reader_deinit(&source->ring);
    free(source);
}
