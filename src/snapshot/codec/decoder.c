// SPDX-License-Identifier: GPL-2.0-or-later
#include "snapshot/codec/decoder.h"

#include <errno.h>

#include "analysis/activity.h"
#include "analysis/totals/sleeper.h"
#include "model/copy.h"
#include "model/region_sums.h"
#include "snapshot/codec/records.h"

// Rows borrow their texts and stacks from the coder, and go when its segment does.
struct decoded_process {
    struct process process;
    size_t thread_count;
};

struct decoded_thread {
    struct thread thread; // its arrays are valid only in the step that read it
    struct decoded_process *process;
    uint64_t step;
    uint64_t fed_until_ns; // by the decoder's clock
    struct cause open;
    bool can_sleep; // so the next block may leave it out
};

struct decoder {
    struct coder coder;
    struct packer packer;
    struct interval span;
    struct table cgroups;
    struct table processes;
    struct table threads;
    size_t empty_processes;
    size_t awake_threads;    // that cannot be left out
    size_t due_threads;      // that were awake, and that this step has yet to mention
    size_t stalled_sleepers; // that the next step may leave out
    size_t newly_stalled;    // of those, the ones that this step has read
    struct activity_sum activity;
    uint64_t step;
    uint64_t clock_ns; // the sum of the finished steps' lengths
    struct total *total;
};

struct decoder *decoder_create(const struct session *session)
{
    struct decoder *decoder = NEW(struct decoder);

    decoder->coder.reading = true;
    decoder->span.session = session_ref(session);
    return decoder;
}

static void feed_sleep(struct decoder *decoder, struct decoded_thread *state)
{
    if (decoder->total && state->fed_until_ns != decoder->clock_ns)
        total_add_sleep(decoder->total, state->thread.serial,
                        decoder->clock_ns - state->fed_until_ns);
    state->fed_until_ns = decoder->clock_ns;
}

void decoder_feed(struct decoder *decoder, struct total *total)
{
    struct decoded_thread *state;

    TABLE_FOR_EACH (state, &decoder->threads)
        feed_sleep(decoder, state);
    decoder->total = total;
}

static void forget_segment(struct decoder *decoder)
{
    decoder_feed(decoder, decoder->total);
    table_deinit_with(&decoder->threads, free);
    table_deinit_with(&decoder->processes, free);
    cgroup_table_deinit(&decoder->cgroups);
    decoder->empty_processes = decoder->awake_threads = decoder->stalled_sleepers = 0;
    coder_start_segment(&decoder->coder);
}

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;
    forget_segment(decoder);
    coder_deinit(&decoder->coder);
    packer_deinit(&decoder->packer);
    session_unref(decoder->span.session);
    free(decoder);
}

static void check_rows(struct decoder *decoder)
{
    record_check_rows(&decoder->coder, decoder->cgroups.count, decoder->processes.count,
                      decoder->threads.count);
}

// A loop is closed by the last of its rows to be read, so checking each row finds it.
static bool reaches_a_root(const struct table *cgroups, const struct cgroup *cgroup)
{
    for (int depth = 0; cgroup && depth <= RECORDS_MAX_CGROUP_DEPTH; depth++)
        cgroup = table_get(cgroups, cgroup->parent_id);
    return !cgroup;
}

static void read_cgroups(struct decoder *decoder)
{
    struct coder *coder = &decoder->coder;

    while (coder_has(coder, FIELD_CGROUP_GONE))
        coder_check(coder,
                    cgroup_table_remove(&decoder->cgroups, coder_step(coder, FIELD_CGROUP_GONE, 0)),
                    "an unknown cgroup is removed");
    while (coder_has(coder, FIELD_CGROUP_ID)) {
        struct cgroup cgroup = {.id = coder_step(coder, FIELD_CGROUP_ID, 0)};

        record_cgroup(coder, &cgroup);
        cgroup_table_put(&decoder->cgroups, &cgroup);
        coder_check(coder, reaches_a_root(&decoder->cgroups, &cgroup),
                    "cgroups loop, or nest more than 256 deep");
        check_rows(decoder);
        if (decoder->total)
            total_add_cgroup(decoder->total, &cgroup);
    }
}

// This step removes or replaces the thread, so its sleep is fed to the total and it is uncounted.
static void mention_thread(struct decoder *decoder, struct decoded_thread *state)
{
    feed_sleep(decoder, state);
    decoder->due_threads -= !state->can_sleep;
    decoder->stalled_sleepers -= state->can_sleep && cause_is_stall(&state->open);
    decoder->empty_processes += !--state->process->thread_count;
}

static void read_gone(struct decoder *decoder)
{
    struct coder *coder = &decoder->coder;

    while (coder_has(coder, FIELD_THREAD_GONE)) {
        uint64_t serial = coder_step(coder, FIELD_THREAD_GONE, 0);
        struct decoded_thread *state = table_get(&decoder->threads, serial);

        if (!coder_check(coder, state, "an unknown thread is removed"))
            return;
        mention_thread(decoder, state);
        table_remove(&decoder->threads, serial, state);
        free(state);
    }
    while (coder_has(coder, FIELD_PROCESS_GONE)) {
        uint64_t serial = coder_step(coder, FIELD_PROCESS_GONE, 0);
        struct decoded_process *state = table_get(&decoder->processes, serial);

        if (!coder_check(coder, state && !state->thread_count, "a process is wrongly removed"))
            return;
        decoder->empty_processes--;
        table_remove(&decoder->processes, serial, state);
        free(state);
    }
}

static void read_process(struct decoder *decoder)
{
    struct coder *coder = &decoder->coder;
    uint64_t serial = coder_step(coder, FIELD_PROCESS_SERIAL, 0);
    struct decoded_process *state = table_get(&decoder->processes, serial);
    bool is_new = !state, described = false;

    if (is_new) {
        state = NEW(struct decoded_process);
        state->process.serial = serial;
        table_add(&decoder->processes, serial, state);
        decoder->empty_processes++;
        check_rows(decoder);
    }
    record_process(coder, &state->process, &described);
    coder_check(coder, described || !is_new, "a new process is not described");
    if (decoder->total && !coder->failure)
        total_add_process(decoder->total, &state->process);
}

static void keep_thread(struct decoder *decoder, struct decoded_thread *state,
                        struct decoded_process *process, const struct thread *thread)
{
    const struct cause *open = sleeper_open_cause(thread);

    *state = (struct decoded_thread){
        .thread = *thread,
        .process = process,
        .step = decoder->step,
        .fed_until_ns = decoder->clock_ns + decoder->span.elapsed_ns,
        .open = open ? *open : (struct cause){0},
        .can_sleep = open,
    };
    decoder->awake_threads += !open;
    decoder->stalled_sleepers += open && cause_is_stall(open);
    decoder->newly_stalled += open && cause_is_stall(open);
    activity_add(&decoder->activity, thread);
    decoder->empty_processes -= !process->thread_count++;
    if (!decoder->total)
        return;
    // The total may have folded an exited process that is still listed.
    if (process->process.exited)
        total_add_process(decoder->total, &process->process);
    total_add_thread(decoder->total, process->process.serial, thread);
}

static void read_thread(struct decoder *decoder)
{
    struct coder *coder = &decoder->coder;
    uint64_t serial = coder_step(coder, FIELD_THREAD_SERIAL, 0);
    struct decoded_thread *state = table_get(&decoder->threads, serial);
    struct coded_thread record = {.thread.serial = serial};

    if (state) {
        record.thread = state->thread;
        record.process_serial = state->process->process.serial;
        coder_check(coder, state->step != decoder->step, "a thread is listed twice");
    }
    record_thread(coder, &decoder->span, &record);

    struct decoded_process *process = table_get(&decoder->processes, record.process_serial);
    if (!coder_check(coder, process, "a thread has no process") || coder->failure)
        return;
    if (state) {
        mention_thread(decoder, state);
    } else {
        state = NEW(struct decoded_thread);
        table_add(&decoder->threads, serial, state);
        check_rows(decoder);
    }
    keep_thread(decoder, state, process, &record.thread);
}

static const char *unpack(struct packer *packer, const struct block *block, struct coder *coder)
{
    int result = block_unpack(packer, block);

    if (result)
        return result == -EFBIG ? "it passes the limit of 128 MiB" : "it does not decompress";
    coder_start_reading(coder, &packer->payload);
    return coder->failure;
}

static void feed_span(struct decoder *decoder)
{
    total_add_span(decoder->total, &decoder->span);
    if (!total_has_many_absent(decoder->total, decoder->threads.count, decoder->cgroups.count))
        return;

    const struct interval *latest = decoder_interval(decoder);

    total_fold_absent(decoder->total, latest);
    interval_unref(latest);
}

const char *decoder_step(struct decoder *decoder, const struct block *block)
{
    struct coder *coder = &decoder->coder;

    if (!block->label.position)
        forget_segment(decoder);

    const char *failure = unpack(&decoder->packer, block, coder);
    if (failure)
        return failure;
    decoder->step++;
    decoder->due_threads = decoder->awake_threads;
    decoder->awake_threads = decoder->newly_stalled = 0;
    decoder->activity = (struct activity_sum){0};
    decoder->span.start_ns = block->label.start_ns;
    decoder->span.elapsed_ns = block->label.elapsed_ns;
    decoder->span.end_realtime_ns = block->label.end_realtime_ns;

    record_span(coder, &decoder->span);
    read_cgroups(decoder);
    read_gone(decoder);
    while (coder_has(coder, FIELD_PROCESS_SERIAL))
        read_process(decoder);
    while (coder_has(coder, FIELD_THREAD_SERIAL))
        read_thread(decoder);
    coder_finish_reading(coder);
    coder_check(coder, !decoder->due_threads, "a thread that was not asleep is left out");
    coder_check(coder, !decoder->empty_processes, "a process has no thread");

    decoder->clock_ns += block->label.elapsed_ns;
    if (decoder->total && !coder->failure)
        feed_span(decoder);
    return coder->failure;
}

struct activity decoder_activity(const struct decoder *decoder)
{
    struct activity_sum sum = decoder->activity;

    sum.stalled_ns +=
        (decoder->stalled_sleepers - decoder->newly_stalled) * decoder->span.elapsed_ns;
    return activity_over(sum, &decoder->span);
}

static void expand_sleep(struct arena *arena, const struct decoded_thread *state,
                         const struct usage *asleep, struct thread *thread)
{
    struct wait wait = {.cause = state->open, .ns = asleep->blocked_ns};

    *thread = state->thread;
    thread->usage = asleep;
    thread->latency = NULL;
    thread->waits = arena_copy(arena, &wait, 1, sizeof(wait));
    thread->peers = NULL;
    thread->stays = NULL;
    thread->wait_count = thread->open_wait = 1;
    thread->peer_count = thread->stay_count = 0;
}

const struct interval *decoder_interval(const struct decoder *decoder)
{
    const struct interval *span = &decoder->span;
    struct interval *interval = interval_create_like(span);
    struct arena *arena = &interval->arena;
    struct usage *asleep = ARENA_NEW(arena, struct usage, 1);
    struct cpu *cpus = arena_copy(arena, span->cpus, span->cpu_count, sizeof(*cpus));
    struct placed_thread *placed = mem_alloc(decoder->threads.count, sizeof(*placed));
    const struct decoded_thread *state;
    size_t count = 0;

    FOR_EACH (cpu, cpus, span->cpu_count)
        if (cpu->usage)
            cpu->usage = arena_copy(arena, cpu->usage, 1, sizeof(struct usage));
    interval->cpus = cpus;
    interval->cpu_count = span->cpu_count;
    interval->notes = arena_copy(arena, span->notes, span->note_count, sizeof(const struct text *));
    interval->note_count = span->note_count;
    interval->deadlocks = deadlocks_copy(arena, span->deadlocks, span->deadlock_count);
    interval->deadlock_count = span->deadlock_count;
    regions_copy(span, interval);
    interval->kept_waits =
        arena_copy(arena, span->kept_waits, span->kept_wait_count, sizeof(struct kept_wait));
    interval->kept_wait_count = span->kept_wait_count;
    interval->links = arena_copy(arena, span->links, span->link_count, sizeof(struct chain_link));
    interval->link_count = span->link_count;
    interval->stalls = arena_copy(arena, span->stalls, span->stall_count, sizeof(struct stall));
    interval->stall_count = span->stall_count;
    interval->groups =
        arena_copy(arena, span->groups, span->group_count, sizeof(struct group_state));
    interval->group_count = span->group_count;
    interval->goroutines = arena_copy(arena, span->goroutines, span->goroutine_group_count,
                                      sizeof(struct goroutine_group));
    interval->goroutine_group_count = span->goroutine_group_count;
    cgroup_table_read(&decoder->cgroups, interval);

    asleep->blocked_ns = span->elapsed_ns;
    TABLE_FOR_EACH (state, &decoder->threads) {
        placed[count].process = &state->process->process;
        if (state->step == decoder->step)
            thread_copy(arena, &placed[count++].thread, &state->thread);
        else
            expand_sleep(arena, state, asleep, &placed[count++].thread);
    }
    interval_place_threads(interval, placed, count);
    free(placed);
    return interval_seal(interval);
}

const char *decoder_read_session(const struct block *block, const struct session **out)
{
    struct coder coder = {.reading = true};
    struct packer packer = {0};
    const char *failure = unpack(&packer, block, &coder);

    if (!failure) {
        struct session *session = session_create();

        record_session(&coder, session);
        coder_finish_reading(&coder);
        text_ref(session->version);
        text_ref(session->host);
        text_ref(session->kernel);
        text_ref(session->architecture);
        FOR_EACH (event, session->events, session->event_count) {
            text_ref(event->name);
            text_ref(event->attr);
        }
        failure = coder.failure;
        if (failure)
            session_unref(session);
        else
            *out = session;
    }
    coder_deinit(&coder);
    packer_deinit(&packer);
    return failure;
}
