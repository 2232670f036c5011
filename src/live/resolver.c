// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/resolver.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "live/budget.h"
#include "live/namer.h"
#include "live/worker.h"

#define DRAIN_PERIOD_MS 250
#define SYMBOL_POLL_MS 3
// New mappings are opened promptly, but a storm of them wakes the thread only this often.
#define MAPPING_PAUSE_MS 8
#define THRIFTY_MAPPING_PAUSE_MS 50
#define MIN_REFETCH_NS (250 * NS_PER_MS)
#define MAX_REFETCH_NS (60 * NS_PER_S)
#define STUCK_NS (5 * NS_PER_S)
#define STOP_NS (500 * NS_PER_MS)

struct resolver {
    struct collector *collector;
    pthread_t thread;
    int doorbell;
    struct annotator *annotator;
    atomic_uint_fast64_t progress;
    atomic_bool stopping;

    // The thread's own.
    struct namer namer;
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
    struct harvest ready;
    const struct text *files_note; // as of now; ready has the last one since the harvest
    struct sampler *next_sampler;
    bool has_next_sampler;
    bool stopped;
};

uint64_t resolver_self_cpu_ns(const struct resolver *resolver)
{
    return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) + symbols_helper_cpu_ns(resolver->namer.symbols);
}

static void steer(struct resolver *resolver)
{
    struct budget *budget = &resolver->budget;
    uint64_t now_ns = clock_now_ns();

    if (!budget_is_due(budget, now_ns))
        return;
    // Samples come at the rate that the user chose, and excluded threads at the machine's. Neither
    // may starve the watched waits of their stacks.
    budget_steer(budget, now_ns,
                 resolver_self_cpu_ns(resolver) - resolver->sampling_cpu_ns -
                     resolver->excluded_cpu_ns,
                 resolver->interval_ns);
    resolver->namer.thrifty = budget_is_overspent(budget);
    collector_set_sampling(resolver->collector, budget->quantum_ns, resolver->namer.thrifty);
}

static void take_sample(void *context, const struct record *record, enum call_graph graph)
{
    struct resolver *resolver = context;

    if (atomic_load(&resolver->stopping))
        return;
    namer_take_sample(&resolver->namer, record, graph);
    atomic_fetch_add(&resolver->progress, 1);
}

// The mappings only move forward in time, so samples take turns with the captures.
static void drain_samples(struct resolver *resolver, uint64_t until_ns)
{
    if (!resolver->sampler || !sampler_is_due(resolver->sampler, until_ns))
        return;

    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    sampler_drain(resolver->sampler, until_ns, take_sample, resolver, &resolver->sampler_losses);
    resolver->sampling_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
}

static void take_capture(void *context, const struct capture *capture)
{
    struct resolver *resolver = context;

    if (atomic_load(&resolver->stopping))
        return;
    if (capture->type == CAPTURE_ENDED_WAIT)
        budget_count_stack(&resolver->budget);
    drain_samples(resolver, capture->time_ns);
    namer_take(&resolver->namer, capture);
    if (atomic_fetch_add(&resolver->progress, 1) % 256 == 0)
        steer(resolver);
}

static void drain(struct resolver *resolver)
{
    // A stack that is stamped before this is in the ring by the time that the ring is read.
    uint64_t now_ns = clock_now_ns();
    uint64_t settled_ns = now_ns - NS_PER_MS;

    collector_drain_captures(resolver->collector, take_capture, resolver);
    drain_samples(resolver, now_ns);
    mappings_advance(resolver->namer.mappings, settled_ns);
}

static double fetch_cost(const struct resolver *resolver, size_t count, size_t thread_count)
{
    return budget_fetch_cost(count, collector_fetch_work(resolver->collector, count, thread_count));
}

static int compare_unknown_since(const void *a, const void *b)
{
    return COMPARE(((const struct wanted_stack *)a)->unknown_since_ns,
                   ((const struct wanted_stack *)b)->unknown_since_ns);
}

// An open wait is normally fetched once. One whose names were missing is fetched again, ever less
// often until something begins or ceases to answer.
static void add_provisional_waits(struct resolver *resolver, struct flush_request *request)
{
    const struct table *waits = &resolver->namer.provisional_waits;
    uint64_t note_hash = text_hash(symbols_note(resolver->namer.symbols));
    uint64_t now_ns = clock_now_ns();
    const struct provisional_wait *wait;

    if (!waits->count || note_hash != resolver->files_note_hash) {
        resolver->refetched_ns = now_ns;
        resolver->refetch_gap_ns = MIN_REFETCH_NS;
    }
    resolver->files_note_hash = note_hash;
    if (now_ns - resolver->refetched_ns < resolver->refetch_gap_ns)
        return;
    resolver->refetched_ns = now_ns;
    resolver->refetch_gap_ns = MIN(resolver->refetch_gap_ns * 2, MAX_REFETCH_NS);
    TABLE_FOR_EACH (wait, waits)
        VECTOR_PUSH(&request->targets, (struct wanted_stack){wait->target, wait->start_ns});
}

// The budget pays for the most wanted. The reserve then goes to those that have been unknown for
// longest, so every wait that lasts, such as a deadlock, has its turn.
static void fetch(struct resolver *resolver, struct flush_request *request)
{
    struct wanted_stack *wanted = request->targets.items;
    size_t paid = request->targets.count;

    while (!request->unbudgeted && paid &&
           fetch_cost(resolver, paid, request->thread_count) > resolver->budget.tokens)
        paid = paid * 3 / 4;
    if (!request->unbudgeted)
        resolver->budget.tokens -= fetch_cost(resolver, paid, request->thread_count);

    size_t unpaid = request->targets.count - paid;
    size_t count = paid + budget_take_reserve(&resolver->budget, unpaid);
    struct fetch_target *targets = mem_alloc(count, sizeof(*targets));

    if (unpaid)
        mem_sort(wanted + paid, unpaid, sizeof(*wanted), compare_unknown_since);
    for (size_t i = 0; i < count; i++) {
        targets[i] = wanted[i].target;
        namer_forget_provisional(&resolver->namer, targets[i].slot);
    }
    collector_fetch(resolver->collector, targets, count, request->thread_count, take_capture,
                    resolver);
    free(targets);
}

static void serve_request(struct resolver *resolver)
{
    pthread_mutex_lock(&resolver->lock);
    struct flush_request request = resolver->request;
    bool is_new = resolver->started_flush != resolver->requested_flush;
    resolver->request = (struct flush_request){0};
    resolver->started_flush = resolver->requested_flush;
    struct sampler *retired = NULL;
    if (resolver->has_next_sampler) {
        retired = resolver->sampler;
        resolver->sampler = resolver->next_sampler;
        resolver->next_sampler = NULL;
        resolver->has_next_sampler = false;
    }
    pthread_mutex_unlock(&resolver->lock);

    sampler_destroy(retired);
    if (request.cpus_changed)
        mappings_reopen(resolver->namer.mappings);
    drain(resolver);
    if (request.cpus_changed && resolver->sampler)
        sampler_reopen(resolver->sampler, &resolver->sampler_losses);
    resolver->annotation_waits = annotator_serve(resolver->annotator, &resolver->namer, is_new);
    if (!is_new)
        return;
    resolver->interval_ns = request.interval_ns;
    resolver->excluded_cpu_ns = request.excluded_cpu_ns;
    add_provisional_waits(resolver, &request);
    fetch(resolver, &request);
    VECTOR_FREE(&request.targets);
    namer_trim(&resolver->namer);
}

static void publish(struct resolver *resolver, bool all_named)
{
    struct namer *namer = &resolver->namer;
    const struct text *files_note = symbols_note(namer->symbols);

    pthread_mutex_lock(&resolver->lock);
    text_assign(&resolver->files_note, files_note);
    if (files_note)
        text_assign(&resolver->ready.files_note, files_note);
    resolver->ready.unsymbolized_stacks += namer->unsymbolized_stacks;
    namer->unsymbolized_stacks = 0;
    VECTOR_FOR_EACH (sighting, &namer->named)
        VECTOR_PUSH(&resolver->ready.sightings, *sighting);
    sample_list_move(&resolver->ready.samples, &namer->samples);
    resolver->ready.sampler_losses = resolver->sampler_losses;
    resolver->ready.late_stacks = namer->late_stacks;
    resolver->ready.lost_mappings = mappings_lost(namer->mappings);
    resolver->ready.over_budget = namer->thrifty;
    resolver->ready.quantum_ns = resolver->budget.quantum_ns;
    if (all_named && resolver->finished_flush != resolver->started_flush) {
        resolver->finished_flush = resolver->started_flush;
        pthread_cond_broadcast(&resolver->changed);
    }
    pthread_mutex_unlock(&resolver->lock);
    VECTOR_FREE(&namer->named);
}

static void *run(void *argument)
{
    struct resolver *resolver = argument;
    enum {
        DOORBELL,
        CAPTURES,
        SAMPLES,
        MAPPINGS,
        SOURCES
    };
    struct pollfd sources[SOURCES] = {
        [DOORBELL] = {.fd = resolver->doorbell, .events = POLLIN},
        [CAPTURES] = {.fd = collector_capture_fd(resolver->collector), .events = POLLIN},
        [SAMPLES] = {.events = POLLIN},
        [MAPPINGS] = {.fd = mappings_fd(resolver->namer.mappings), .events = POLLIN},
    };
    bool pausing = false;
    bool loading = false;

    worker_introduce("perftop-stacks");
    // The helper is a fork, and keeps a copy of whatever memory is in use when it starts.
    symbols_poll(resolver->namer.symbols);
    kernel_stacks_warm(&resolver->namer.kernel);
    while (!atomic_load(&resolver->stopping)) {
        int pause_ms = resolver->namer.thrifty ? THRIFTY_MAPPING_PAUSE_MS : MAPPING_PAUSE_MS;
        int timeout_ms = pausing ? pause_ms : DRAIN_PERIOD_MS;

        sources[SAMPLES].fd = resolver->sampler ? sampler_fd(resolver->sampler) : -1;
        sources[MAPPINGS].revents = 0;
        poll(sources, pausing ? MAPPINGS : SOURCES, loading ? SYMBOL_POLL_MS : timeout_ms);
        pausing = sources[MAPPINGS].revents;
        if (sources[DOORBELL].revents)
            doorbell_answer(resolver->doorbell);
        symbols_poll(resolver->namer.symbols);
        serve_request(resolver);
        loading = namer_retry(&resolver->namer) || resolver->annotation_waits;
        steer(resolver);
        collector_steer_stack_hook(resolver->collector, clock_now_ns());
        publish(resolver, !loading);
    }
    pthread_mutex_lock(&resolver->lock);
    resolver->stopped = true;
    pthread_cond_broadcast(&resolver->changed);
    pthread_mutex_unlock(&resolver->lock);
    return NULL;
}

static void release(struct resolver *resolver)
{
    VECTOR_FOR_EACH (sighting, &resolver->ready.sightings)
        sighting_deinit(sighting);
    VECTOR_FREE(&resolver->ready.sightings);
    VECTOR_FREE(&resolver->request.targets);
    sample_list_deinit(&resolver->ready.samples);
    text_unref(resolver->ready.files_note);
    text_unref(resolver->files_note);
    sampler_destroy(resolver->sampler);
    sampler_destroy(resolver->next_sampler);
    annotator_destroy(resolver->annotator);
    namer_deinit(&resolver->namer);
    if (resolver->doorbell >= 0)
        close(resolver->doorbell);
    pthread_cond_destroy(&resolver->changed);
    pthread_mutex_destroy(&resolver->lock);
    free(resolver);
}

int resolver_create(struct collector *collector, double cpu_share, struct resolver **out,
                    struct error *error)
{
    struct resolver *resolver = NEW(struct resolver);

    resolver->collector = collector;
    resolver->interval_ns = NS_PER_S;
    resolver->doorbell = doorbell_open();
    resolver->annotator = annotator_create(resolver->doorbell);
    pthread_mutex_init(&resolver->lock, NULL);
    condition_init(&resolver->changed);
    budget_init(&resolver->budget, cpu_share, clock_now_ns(),
                clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));

    int status = namer_init(&resolver->namer, collector, error);
    if (!status) {
        status = resolver->doorbell < 0 ? resolver->doorbell
                                        : background_start(&resolver->thread, run, resolver);
        if (status)
            worker_explain(status, error);
    }
    if (status)
        release(resolver);
    else
        *out = resolver;
    return status;
}

// Waits with the lock held. False if the thread has made no progress for patience_ns.
static bool wait_with_patience(struct resolver *resolver, uint64_t patience_ns, uint64_t *progress)
{
    if (condition_wait_until(&resolver->changed, &resolver->lock, clock_now_ns() + patience_ns))
        return true;

    uint64_t before = *progress;
    *progress = atomic_load(&resolver->progress);
    return *progress != before;
}

bool resolver_destroy(struct resolver *resolver)
{
    uint64_t deadline_ns = clock_now_ns() + STOP_NS;

    atomic_store(&resolver->stopping, true);
    doorbell_ring(resolver->doorbell);
    pthread_mutex_lock(&resolver->lock);
    while (!resolver->stopped &&
           condition_wait_until(&resolver->changed, &resolver->lock, deadline_ns))
        continue;
    bool stopped = resolver->stopped;
    pthread_mutex_unlock(&resolver->lock);

    if (!stopped) {
        pthread_detach(resolver->thread);
        return false;
    }
    pthread_join(resolver->thread, NULL);
    release(resolver);
    return true;
}

bool resolver_names_kernel(const struct resolver *resolver)
{
    return resolver->namer.kernel.available;
}

struct annotator *resolver_annotator(const struct resolver *resolver)
{
    return resolver->annotator;
}

void resolver_set_sampler(struct resolver *resolver, struct sampler *sampler)
{
    pthread_mutex_lock(&resolver->lock);
    struct sampler *overtaken = resolver->next_sampler;
    resolver->next_sampler = sampler;
    resolver->has_next_sampler = true;
    pthread_mutex_unlock(&resolver->lock);
    sampler_destroy(overtaken);
    doorbell_ring(resolver->doorbell);
}

void resolver_flush(struct resolver *resolver, struct flush_request *request)
{
    pthread_mutex_lock(&resolver->lock);
    // One that was never served is overtaken: the new targets include all that still matter.
    request->cpus_changed |= resolver->request.cpus_changed;
    VECTOR_FREE(&resolver->request.targets);
    resolver->request = *request;
    resolver->requested_flush++;
    pthread_mutex_unlock(&resolver->lock);
    *request = (struct flush_request){0};
    doorbell_ring(resolver->doorbell);
}

void resolver_await(struct resolver *resolver, uint64_t deadline_ns)
{
    uint64_t progress = UINT64_MAX;

    pthread_mutex_lock(&resolver->lock);
    while (resolver->finished_flush != resolver->requested_flush &&
           (deadline_ns ? condition_wait_until(&resolver->changed, &resolver->lock, deadline_ns)
                        : wait_with_patience(resolver, STUCK_NS, &progress)))
        continue;
    pthread_mutex_unlock(&resolver->lock);
}

void resolver_harvest(struct resolver *resolver, struct harvest *harvest)
{
    pthread_mutex_lock(&resolver->lock);
    VECTOR_FOR_EACH (sighting, &resolver->ready.sightings)
        VECTOR_PUSH(&harvest->sightings, *sighting);
    VECTOR_FREE(&resolver->ready.sightings);
    sample_list_move(&harvest->samples, &resolver->ready.samples);
    harvest->sampler_losses = resolver->ready.sampler_losses;
    text_assign(&harvest->files_note, resolver->ready.files_note);
    text_assign(&resolver->ready.files_note, resolver->files_note);
    harvest->unsymbolized_stacks = resolver->ready.unsymbolized_stacks;
    resolver->ready.unsymbolized_stacks = 0;
    harvest->late_stacks = resolver->ready.late_stacks;
    harvest->lost_mappings = resolver->ready.lost_mappings;
    harvest->over_budget = resolver->ready.over_budget;
    harvest->quantum_ns = resolver->ready.quantum_ns;
    pthread_mutex_unlock(&resolver->lock);
}
