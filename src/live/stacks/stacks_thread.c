// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/stacks_thread.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "live/stacks/budget.h"
#include "live/stacks/symbolizer.h"
#include "live/stacks/worker.h"

#define DRAIN_PERIOD_MS 250
#define SYMBOL_POLL_MS 3
// New mappings are opened promptly, but a storm of them wakes the thread only this often.
#define MAPPING_PAUSE_MS 8
#define OVER_BUDGET_MAPPING_PAUSE_MS 50
#define MIN_REFETCH_NS (250 * NS_PER_MS)
#define MAX_REFETCH_NS (60 * NS_PER_S)
#define STUCK_NS (5 * NS_PER_S)
#define STOP_NS (500 * NS_PER_MS)

struct stacks_thread {
    struct capture_source *captures;
    pthread_t thread;
    int doorbell;
    struct annotator *annotator;
    atomic_uint_fast64_t progress;
    atomic_bool stopping;

    // The thread's own.
    struct symbolizer symbolizer;
    struct budget budget;
    uint64_t interval_ns;
    uint64_t started_flush;
    struct sampler *sampler; // NULL while sampling is off
    struct sampler_losses sampler_losses;
    uint64_t sampling_cpu_ns;
    uint64_t excluded_cpu_ns;
    uint64_t refetched_ns;
    uint64_t refetch_gap_ns;
    uint64_t files_note_hash;
    bool annotation_waits; // for symbols

    pthread_mutex_t lock; // guards the rest
    pthread_cond_t changed;
    struct flush_request request;
    uint64_t requested_flush;
    uint64_t finished_flush;
    struct stack_results ready;
    const struct text *files_note; // as of now; ready has the last one since the harvest
    struct sampler *next_sampler;
    bool has_next_sampler;
    bool stopped;
};

uint64_t stacks_thread_self_cpu_ns(const struct stacks_thread *stacks_thread)
{
    return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) +
           symbols_helper_cpu_ns(stacks_thread->symbolizer.symbols);
}

static void steer(struct stacks_thread *stacks_thread)
{
    struct budget *budget = &stacks_thread->budget;
    uint64_t now_ns = clock_now_ns();

    if (!budget_is_due(budget, now_ns))
        return;
    // Samples come at the rate that the user chose, and excluded threads at the machine's. Neither
    // may starve the watched waits of their stacks.
    budget_steer(budget, now_ns,
                 stacks_thread_self_cpu_ns(stacks_thread) - stacks_thread->sampling_cpu_ns -
                     stacks_thread->excluded_cpu_ns,
                 stacks_thread->interval_ns);
    stacks_thread->symbolizer.over_budget = budget_is_overspent(budget);
    capture_source_set_quantum(stacks_thread->captures, budget->quantum_ns,
                               stacks_thread->symbolizer.over_budget);
}

static void take_sample(void *context, const struct record *record, enum call_graph graph)
{
    struct stacks_thread *stacks_thread = context;

    if (atomic_load(&stacks_thread->stopping))
        return;
    symbolizer_take_sample(&stacks_thread->symbolizer, record, graph);
    atomic_fetch_add(&stacks_thread->progress, 1);
}

// The mappings only move forward in time, so samples take turns with the captures.
static void drain_samples(struct stacks_thread *stacks_thread, uint64_t until_ns)
{
    if (!stacks_thread->sampler || !sampler_is_due(stacks_thread->sampler, until_ns))
        return;

    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    sampler_drain(stacks_thread->sampler, until_ns, take_sample, stacks_thread,
                  &stacks_thread->sampler_losses);
    stacks_thread->sampling_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
}

static void take_capture(void *context, const struct capture *capture)
{
    struct stacks_thread *stacks_thread = context;

    if (atomic_load(&stacks_thread->stopping))
        return;
    if (capture->type == CAPTURE_ENDED_WAIT)
        budget_count_stack(&stacks_thread->budget);
    drain_samples(stacks_thread, capture->time_ns);
    symbolizer_take(&stacks_thread->symbolizer, capture);
    if (atomic_fetch_add(&stacks_thread->progress, 1) % 256 == 0)
        steer(stacks_thread);
}

static void drain(struct stacks_thread *stacks_thread)
{
    // A stack that is stamped before this is in the ring by the time that the ring is read.
    uint64_t now_ns = clock_now_ns();
    uint64_t settled_ns = now_ns - NS_PER_MS;

    capture_source_drain(stacks_thread->captures, take_capture, stacks_thread);
    drain_samples(stacks_thread, now_ns);
    mappings_advance(stacks_thread->symbolizer.mappings, settled_ns);
}

static double fetch_cost(const struct stacks_thread *stacks_thread, size_t count,
                         size_t thread_count)
{
    return budget_fetch_cost(
        count, capture_source_fetch_work(stacks_thread->captures, count, thread_count));
}

static int compare_unknown_since(const void *a, const void *b)
{
    return COMPARE(((const struct wanted_stack *)a)->unknown_since_ns,
                   ((const struct wanted_stack *)b)->unknown_since_ns);
}

// An open wait is normally fetched once. One whose names were missing is fetched again, ever less
// often until something begins or ceases to answer.
static void add_provisional_waits(struct stacks_thread *stacks_thread,
                                  struct flush_request *request)
{
    const struct table *waits = &stacks_thread->symbolizer.provisional_waits;
    uint64_t note_hash = text_hash(symbols_note(stacks_thread->symbolizer.symbols));
    uint64_t now_ns = clock_now_ns();
    const struct provisional_wait *wait;

    if (!waits->count || note_hash != stacks_thread->files_note_hash) {
        stacks_thread->refetched_ns = now_ns;
        stacks_thread->refetch_gap_ns = MIN_REFETCH_NS;
    }
    stacks_thread->files_note_hash = note_hash;
    if (now_ns - stacks_thread->refetched_ns < stacks_thread->refetch_gap_ns)
        return;
    stacks_thread->refetched_ns = now_ns;
    stacks_thread->refetch_gap_ns = MIN(stacks_thread->refetch_gap_ns * 2, MAX_REFETCH_NS);
    TABLE_FOR_EACH (wait, waits)
        VECTOR_PUSH(&request->targets, (struct wanted_stack){wait->target, wait->start_ns});
}

// The budget pays for the most wanted. The reserve then goes to those that have been unknown for
// longest, so every wait that lasts, such as a deadlock, has its turn.
static void fetch(struct stacks_thread *stacks_thread, struct flush_request *request)
{
    struct wanted_stack *wanted = request->targets.items;
    size_t paid = request->targets.count;

    while (!request->unbudgeted && paid &&
           fetch_cost(stacks_thread, paid, request->thread_count) > stacks_thread->budget.tokens)
        paid = paid * 3 / 4;
    if (!request->unbudgeted)
        stacks_thread->budget.tokens -= fetch_cost(stacks_thread, paid, request->thread_count);

    size_t unpaid = request->targets.count - paid;
    size_t count = paid + budget_take_reserve(&stacks_thread->budget, unpaid);
    struct fetch_target *targets = mem_alloc(count, sizeof(*targets));

    if (unpaid)
        mem_sort(wanted + paid, unpaid, sizeof(*wanted), compare_unknown_since);
    for (size_t i = 0; i < count; i++) {
        targets[i] = wanted[i].target;
        symbolizer_forget_provisional(&stacks_thread->symbolizer, targets[i].slot);
    }
    capture_source_fetch(stacks_thread->captures, targets, count, request->thread_count,
                         take_capture, stacks_thread);
    free(targets);
}

static void serve_request(struct stacks_thread *stacks_thread)
{
    pthread_mutex_lock(&stacks_thread->lock);
    struct flush_request request = stacks_thread->request;
    bool is_new = stacks_thread->started_flush != stacks_thread->requested_flush;
    stacks_thread->request = (struct flush_request){0};
    stacks_thread->started_flush = stacks_thread->requested_flush;
    struct sampler *retired = NULL;
    if (stacks_thread->has_next_sampler) {
        retired = stacks_thread->sampler;
        stacks_thread->sampler = stacks_thread->next_sampler;
        stacks_thread->next_sampler = NULL;
        stacks_thread->has_next_sampler = false;
    }
    pthread_mutex_unlock(&stacks_thread->lock);

    sampler_destroy(retired);
    if (request.cpus_changed)
        mappings_reopen(stacks_thread->symbolizer.mappings);
    drain(stacks_thread);
    if (request.cpus_changed && stacks_thread->sampler)
        sampler_reopen(stacks_thread->sampler, &stacks_thread->sampler_losses);
    stacks_thread->annotation_waits =
        annotator_serve(stacks_thread->annotator, &stacks_thread->symbolizer, is_new);
    if (!is_new)
        return;
    stacks_thread->interval_ns = request.interval_ns;
    stacks_thread->excluded_cpu_ns = request.excluded_cpu_ns;
    add_provisional_waits(stacks_thread, &request);
    fetch(stacks_thread, &request);
    VECTOR_FREE(&request.targets);
    symbolizer_trim(&stacks_thread->symbolizer);
}

static void publish(struct stacks_thread *stacks_thread, bool all_named)
{
    struct symbolizer *symbolizer = &stacks_thread->symbolizer;
    const struct text *files_note = symbols_note(symbolizer->symbols);

    pthread_mutex_lock(&stacks_thread->lock);
    text_assign(&stacks_thread->files_note, files_note);
    if (files_note)
        text_assign(&stacks_thread->ready.files_note, files_note);
    stacks_thread->ready.unsymbolized_stacks += symbolizer->unsymbolized_stacks;
    symbolizer->unsymbolized_stacks = 0;
    VECTOR_FOR_EACH (resolved, &symbolizer->named)
        VECTOR_PUSH(&stacks_thread->ready.resolved_waits, *resolved);
    sample_list_move(&stacks_thread->ready.samples, &symbolizer->samples);
    stacks_thread->ready.sampler_losses = stacks_thread->sampler_losses;
    stacks_thread->ready.late_stacks = symbolizer->late_stacks;
    stacks_thread->ready.lost_mappings = mappings_lost(symbolizer->mappings);
    stacks_thread->ready.over_budget = symbolizer->over_budget;
    stacks_thread->ready.quantum_ns = stacks_thread->budget.quantum_ns;
    if (all_named && stacks_thread->finished_flush != stacks_thread->started_flush) {
        stacks_thread->finished_flush = stacks_thread->started_flush;
        pthread_cond_broadcast(&stacks_thread->changed);
    }
    pthread_mutex_unlock(&stacks_thread->lock);
    VECTOR_FREE(&symbolizer->named);
}

static void *run(void *argument)
{
    struct stacks_thread *stacks_thread = argument;
    enum {
        DOORBELL,
        CAPTURES,
        SAMPLES,
        MAPPINGS,
        SOURCES
    };
    struct pollfd sources[SOURCES] = {
        [DOORBELL] = {.fd = stacks_thread->doorbell, .events = POLLIN},
        [CAPTURES] = {.fd = capture_source_fd(stacks_thread->captures), .events = POLLIN},
        [SAMPLES] = {.events = POLLIN},
        [MAPPINGS] = {.fd = mappings_fd(stacks_thread->symbolizer.mappings), .events = POLLIN},
    };
    bool pausing = false;
    bool loading = false;

    worker_introduce("perftop-stacks");
    // The helper is a fork, and keeps a copy of whatever memory is in use when it starts.
    symbols_poll(stacks_thread->symbolizer.symbols);
    kernel_stacks_warm(&stacks_thread->symbolizer.kernel);
    while (!atomic_load(&stacks_thread->stopping)) {
        int pause_ms =
            stacks_thread->symbolizer.over_budget ? OVER_BUDGET_MAPPING_PAUSE_MS : MAPPING_PAUSE_MS;
        int timeout_ms = pausing ? pause_ms : DRAIN_PERIOD_MS;

        sources[SAMPLES].fd = stacks_thread->sampler ? sampler_fd(stacks_thread->sampler) : -1;
        sources[MAPPINGS].revents = 0;
        poll(sources, pausing ? MAPPINGS : SOURCES, loading ? SYMBOL_POLL_MS : timeout_ms);
        pausing = sources[MAPPINGS].revents;
        if (sources[DOORBELL].revents)
            doorbell_answer(stacks_thread->doorbell);
        symbols_poll(stacks_thread->symbolizer.symbols);
        serve_request(stacks_thread);
        loading = symbolizer_retry(&stacks_thread->symbolizer) || stacks_thread->annotation_waits;
        steer(stacks_thread);
        capture_source_steer_hook(stacks_thread->captures, clock_now_ns());
        publish(stacks_thread, !loading);
    }
    pthread_mutex_lock(&stacks_thread->lock);
    stacks_thread->stopped = true;
    pthread_cond_broadcast(&stacks_thread->changed);
    pthread_mutex_unlock(&stacks_thread->lock);
    return NULL;
}

static void release(struct stacks_thread *stacks_thread)
{
    VECTOR_FOR_EACH (resolved, &stacks_thread->ready.resolved_waits)
        resolved_wait_deinit(resolved);
    VECTOR_FREE(&stacks_thread->ready.resolved_waits);
    VECTOR_FREE(&stacks_thread->request.targets);
    sample_list_deinit(&stacks_thread->ready.samples);
    text_unref(stacks_thread->ready.files_note);
    text_unref(stacks_thread->files_note);
    sampler_destroy(stacks_thread->sampler);
    sampler_destroy(stacks_thread->next_sampler);
    annotator_destroy(stacks_thread->annotator);
    symbolizer_deinit(&stacks_thread->symbolizer);
    if (stacks_thread->doorbell >= 0)
        close(stacks_thread->doorbell);
    pthread_cond_destroy(&stacks_thread->changed);
    pthread_mutex_destroy(&stacks_thread->lock);
    free(stacks_thread);
}

int stacks_thread_create(struct capture_source *captures, FILE *diagnostics, double cpu_share,
                         struct stacks_thread **out, struct error *error)
{
    struct stacks_thread *stacks_thread = NEW(struct stacks_thread);

    stacks_thread->captures = captures;
    stacks_thread->interval_ns = NS_PER_S;
    stacks_thread->doorbell = doorbell_open();
    stacks_thread->annotator = annotator_create(stacks_thread->doorbell);
    pthread_mutex_init(&stacks_thread->lock, NULL);
    condition_init(&stacks_thread->changed);
    budget_init(&stacks_thread->budget, cpu_share, clock_now_ns(),
                clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));

    int status = symbolizer_init(&stacks_thread->symbolizer, captures, diagnostics, error);
    if (!status) {
        status = stacks_thread->doorbell < 0
                     ? stacks_thread->doorbell
                     : background_start(&stacks_thread->thread, run, stacks_thread);
        if (status)
            worker_explain(status, error);
    }
    if (status)
        release(stacks_thread);
    else
        *out = stacks_thread;
    return status;
}

// Waits with the lock held. False if the thread has made no progress for patience_ns.
static bool wait_with_patience(struct stacks_thread *stacks_thread, uint64_t patience_ns,
                               uint64_t *progress)
{
    if (condition_wait_until(&stacks_thread->changed, &stacks_thread->lock,
                             clock_now_ns() + patience_ns))
        return true;

    uint64_t before = *progress;
    *progress = atomic_load(&stacks_thread->progress);
    return *progress != before;
}

bool stacks_thread_destroy(struct stacks_thread *stacks_thread)
{
    uint64_t deadline_ns = clock_now_ns() + STOP_NS;

    atomic_store(&stacks_thread->stopping, true);
    doorbell_ring(stacks_thread->doorbell);
    pthread_mutex_lock(&stacks_thread->lock);
    while (!stacks_thread->stopped &&
           condition_wait_until(&stacks_thread->changed, &stacks_thread->lock, deadline_ns))
        continue;
    bool stopped = stacks_thread->stopped;
    pthread_mutex_unlock(&stacks_thread->lock);

    if (!stopped) {
        pthread_detach(stacks_thread->thread);
        return false;
    }
    pthread_join(stacks_thread->thread, NULL);
    release(stacks_thread);
    return true;
}

bool stacks_thread_names_kernel(const struct stacks_thread *stacks_thread)
{
    return stacks_thread->symbolizer.kernel.available;
}

struct annotator *stacks_thread_annotator(const struct stacks_thread *stacks_thread)
{
    return stacks_thread->annotator;
}

void stacks_thread_set_sampler(struct stacks_thread *stacks_thread, struct sampler *sampler)
{
    pthread_mutex_lock(&stacks_thread->lock);
    struct sampler *overtaken = stacks_thread->next_sampler;
    stacks_thread->next_sampler = sampler;
    stacks_thread->has_next_sampler = true;
    pthread_mutex_unlock(&stacks_thread->lock);
    sampler_destroy(overtaken);
    doorbell_ring(stacks_thread->doorbell);
}

void stacks_thread_flush(struct stacks_thread *stacks_thread, struct flush_request *request)
{
    pthread_mutex_lock(&stacks_thread->lock);
    // One that was never served is overtaken: the new targets include all that still matter.
    request->cpus_changed |= stacks_thread->request.cpus_changed;
    VECTOR_FREE(&stacks_thread->request.targets);
    stacks_thread->request = *request;
    stacks_thread->requested_flush++;
    pthread_mutex_unlock(&stacks_thread->lock);
    *request = (struct flush_request){0};
    doorbell_ring(stacks_thread->doorbell);
}

void stacks_thread_await(struct stacks_thread *stacks_thread, uint64_t deadline_ns)
{
    uint64_t progress = UINT64_MAX;

    pthread_mutex_lock(&stacks_thread->lock);
    while (stacks_thread->finished_flush != stacks_thread->requested_flush &&
           (deadline_ns
                ? condition_wait_until(&stacks_thread->changed, &stacks_thread->lock, deadline_ns)
                : wait_with_patience(stacks_thread, STUCK_NS, &progress)))
        continue;
    pthread_mutex_unlock(&stacks_thread->lock);
}

void stacks_thread_take_results(struct stacks_thread *stacks_thread, struct stack_results *results)
{
    pthread_mutex_lock(&stacks_thread->lock);
    VECTOR_FOR_EACH (resolved, &stacks_thread->ready.resolved_waits)
        VECTOR_PUSH(&results->resolved_waits, *resolved);
    VECTOR_FREE(&stacks_thread->ready.resolved_waits);
    sample_list_move(&results->samples, &stacks_thread->ready.samples);
    results->sampler_losses = stacks_thread->ready.sampler_losses;
    text_assign(&results->files_note, stacks_thread->ready.files_note);
    text_assign(&stacks_thread->ready.files_note, stacks_thread->files_note);
    results->unsymbolized_stacks = stacks_thread->ready.unsymbolized_stacks;
    stacks_thread->ready.unsymbolized_stacks = 0;
    results->late_stacks = stacks_thread->ready.late_stacks;
    results->lost_mappings = stacks_thread->ready.lost_mappings;
    results->over_budget = stacks_thread->ready.over_budget;
    results->quantum_ns = stacks_thread->ready.quantum_ns;
    pthread_mutex_unlock(&stacks_thread->lock);
}
