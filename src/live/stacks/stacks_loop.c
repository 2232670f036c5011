// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/stacks_loop.h"

#include <poll.h>

#include "base/background.h"
#include "base/clock.h"
#include "live/stacks/annotation_builder.h"

#define DRAIN_PERIOD_MS 250
// With fewer stacks than this in a period, the next refresh is soon enough.
#define FEW_STACKS 100
#define QUIET_DRAIN_PERIOD_MS 1100
#define SYMBOL_POLL_MS 3
#define YOUNG_RUNTIME_PERIOD_MS 20
// New mappings are opened promptly, but a storm of them wakes the thread only this often.
#define MAPPING_PAUSE_MS 8
#define OVER_BUDGET_MAPPING_PAUSE_MS 50
#define MIN_REFETCH_NS (250 * NS_PER_MS)
#define MAX_REFETCH_NS (60 * NS_PER_S)

uint64_t stacks_loop_self_cpu_ns(const struct stacks_thread *stacks)
{
    return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) +
           symbols_helper_cpu_ns(stacks->symbolizer.symbols);
}

static void steer(struct stacks_thread *stacks)
{
    struct budget *budget = &stacks->budget;
    uint64_t now_ns = clock_now_ns();

    if (!budget_is_due(budget, now_ns))
        return;
    // Samples come at the rate that the user chose, and excluded threads at the machine's. Neither
    // may starve the watched waits of their stacks.
    budget_steer(budget, now_ns,
                 stacks_loop_self_cpu_ns(stacks) +
                     (stacks->hooks ? stacks->hooks->spent_ns(stacks->captures) : 0) -
                     stacks->sampling_cpu_ns - stacks->excluded_cpu_ns -
                     stacks->excluded_mappings_ns,
                 stacks->interval_ns);
    mappings_set_lazy(stacks->symbolizer.mappings, budget_is_overspent(budget));
    if (stacks->hooks)
        stacks->hooks->set_quanta(stacks->captures, budget->quanta_ns, budget_is_overspent(budget));
}

static void take_sample(void *context, const struct record *record, enum call_graph graph,
                        const struct sample_supplement *supplement)
{
    struct stacks_thread *stacks = context;

    if (atomic_load(&stacks->stopping))
        return;
    symbolizer_take_sample(&stacks->symbolizer, record, graph, supplement);
    atomic_fetch_add(&stacks->progress, 1);
}

// The mappings only move forward in time, so samples take turns with the captures.
static void drain_samples(struct stacks_thread *stacks, uint64_t until_ns)
{
    if (!stacks->sampler || !sampler_is_due(stacks->sampler, until_ns))
        return;

    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    sampler_drain(stacks->sampler, until_ns, take_sample, stacks, &stacks->sampler_losses);
    stacks->sampling_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
}

static void take_capture(void *context, const struct capture *capture)
{
    struct stacks_thread *stacks = context;

    if (atomic_load(&stacks->stopping))
        return;
    if (capture->type == CAPTURE_ENDED_WAIT)
        budget_count_stack(&stacks->budget, capture->wait.pace);
    drain_samples(stacks, capture->time_ns);
    symbolizer_take(&stacks->symbolizer, capture);
    if (atomic_fetch_add(&stacks->progress, 1) % 256 == 0)
        steer(stacks);
}

static void drain(struct stacks_thread *stacks)
{
    // A stack that is stamped before this is in the ring by the time that the ring is read.
    uint64_t now_ns = clock_now_ns();
    struct symbolizer *symbolizer = &stacks->symbolizer;

    stacks->settled_ns = now_ns - NS_PER_MS;
    stacks->captures->ops->drain(stacks->captures, take_capture, stacks);
    drain_samples(stacks, now_ns);
    mappings_advance(symbolizer->mappings, stacks->settled_ns);
    runtime_frames_meet_newcomers(&symbolizer->runtimes, symbolizer->symbols, symbolizer->mappings,
                                  stacks->settled_ns);
}

static double fetch_cost(const struct stacks_thread *stacks, size_t count, size_t thread_count)
{
    return budget_fetch_cost(
        count, stacks->captures->ops->fetch_work(stacks->captures, count, thread_count));
}

static int compare_unknown_since(const void *a, const void *b)
{
    return COMPARE(((const struct wanted_stack *)a)->unknown_since_ns,
                   ((const struct wanted_stack *)b)->unknown_since_ns);
}

// An open wait is normally fetched once. One whose names were missing is fetched again, ever less
// often until something begins or ceases to answer.
static void add_provisional_waits(struct stacks_thread *stacks, struct flush_request *request)
{
    const struct table *waits = &stacks->symbolizer.provisional_waits;
    uint64_t note_hash = text_hash(symbols_note(stacks->symbolizer.symbols));
    uint64_t now_ns = clock_now_ns();
    const struct provisional_wait *wait;

    if (!waits->count || note_hash != stacks->files_note_hash) {
        stacks->refetched_ns = now_ns;
        stacks->refetch_gap_ns = MIN_REFETCH_NS;
    }
    stacks->files_note_hash = note_hash;
    if (now_ns - stacks->refetched_ns < stacks->refetch_gap_ns)
        return;
    stacks->refetched_ns = now_ns;
    stacks->refetch_gap_ns = MIN(stacks->refetch_gap_ns * 2, MAX_REFETCH_NS);
    TABLE_FOR_EACH (wait, waits)
        VECTOR_PUSH(&request->targets, (struct wanted_stack){wait->target, wait->start_ns});
}

static void fetch_targets(struct stacks_thread *stacks, const struct fetch_target *targets,
                          size_t count, size_t thread_count)
{
    struct symbolizer *symbolizer = &stacks->symbolizer;

    symbolizer->may_refetch = true;
    stacks->captures->ops->fetch(stacks->captures, targets, count, thread_count, take_capture,
                                 stacks);
    symbolizer->may_refetch = false;
    stacks->captures->ops->fetch(stacks->captures, symbolizer->early_waits.items,
                                 symbolizer->early_waits.count, thread_count, take_capture, stacks);
    VECTOR_FREE(&symbolizer->early_waits);
}

// The budget pays for the most wanted. The reserve then goes to those that have been unknown for
// longest, so every wait that lasts, such as a deadlock, has its turn.
static void fetch(struct stacks_thread *stacks, struct flush_request *request)
{
    struct wanted_stack *wanted = request->targets.items;
    size_t paid = request->targets.count;
    double *tokens = &stacks->budget.pacers[PACE_NEW].tokens;

    while (!request->unbudgeted && paid &&
           fetch_cost(stacks, paid, request->thread_count) > *tokens)
        paid = paid * 3 / 4;
    if (!request->unbudgeted)
        *tokens -= fetch_cost(stacks, paid, request->thread_count);

    size_t unpaid = request->targets.count - paid;
    size_t count = paid + budget_take_reserve(&stacks->budget, unpaid);
    struct fetch_target *targets = mem_alloc(count, sizeof(*targets));

    if (unpaid)
        mem_sort(wanted + paid, unpaid, sizeof(*wanted), compare_unknown_since);
    for (size_t i = 0; i < count; i++) {
        targets[i] = wanted[i].target;
        symbolizer_forget_provisional(&stacks->symbolizer, targets[i].slot);
    }
    fetch_targets(stacks, targets, count, request->thread_count);
    free(targets);
}

static void count_goroutines(struct stacks_thread *stacks, const struct flush_request *request)
{
    struct symbolizer *symbolizer = &stacks->symbolizer;
    const struct goroutine_sources sources = {&symbolizer->runtimes.processes, symbolizer->mappings,
                                              stacks->settled_ns, &symbolizer->details.user_rules,
                                              stacks->budget.share};

    VECTOR_FOR_EACH (pid, &request->active)
        goroutine_counter_outdate(&symbolizer->goroutines, *pid);
    goroutine_counter_renew(&symbolizer->goroutines, &sources, request->unbudgeted);
}

static void renew_annotation(struct stacks_thread *stacks)
{
    struct symbolizer *symbolizer = &stacks->symbolizer;
    const struct annotation_target *target = &stacks->annotating;

    mappings_kernel_at(symbolizer->mappings, UINT64_MAX);

    const struct annotation *annotation =
        annotate(&symbolizer->histogram, symbolizer->symbols, target->function->chars, target->pid);
    if (!annotation)
        return;

    struct annotation_answer *answer = channel_begin_amend(stacks->annotations);
    annotation_unref(answer->annotation);
    *answer = (struct annotation_answer){target->number, annotation};
    channel_end_amend(stacks->annotations);
    stacks->annotation_is_due = false;
}

static void serve_request(struct stacks_thread *stacks)
{
    struct stacks_request request = {0};
    struct flush_request *flush = &request.flush;

    channel_receive(stacks->requests, &request);
    if (request.user_rules.stall || request.user_rules.idle)
        stacks->symbolizer.details.user_rules = request.user_rules;
    if (request.changes_sampler) {
        sampler_destroy(stacks->sampler);
        stacks->sampler = request.sampler;
    }
    if (request.annotate.number) {
        text_unref(stacks->annotating.function);
        stacks->annotating = request.annotate;
    }
    if (request.annotate.number || request.flush_number)
        stacks->annotation_is_due = stacks->annotating.function;
    if (flush->cpus_changed)
        mappings_reopen(stacks->symbolizer.mappings);
    drain(stacks);
    if (flush->cpus_changed && stacks->sampler)
        sampler_reopen(stacks->sampler, &stacks->sampler_losses);
    if (stacks->annotation_is_due)
        renew_annotation(stacks);
    if (!request.flush_number)
        return;
    stacks->started_flush = request.flush_number;
    stacks->census_need = MAX(stacks->census_need, flush->census);
    stacks->interval_ns = flush->interval_ns;
    stacks->excluded_cpu_ns = flush->excluded_cpu_ns;
    add_provisional_waits(stacks, flush);
    fetch(stacks, flush);
    count_goroutines(stacks, flush);
    VECTOR_FREE(&flush->targets);
    VECTOR_FREE(&flush->active);
    symbolizer_trim(&stacks->symbolizer);
}

static void publish_results(struct stacks_thread *stacks)
{
    struct symbolizer *symbolizer = &stacks->symbolizer;
    const struct text *files_note = symbols_note(symbolizer->symbols);
    struct stacks_results *results = channel_begin_amend(stacks->results);

    VECTOR_FOR_EACH (resolved, &symbolizer->named)
        VECTOR_PUSH(&results->resolved_waits, *resolved);
    sample_list_move(&results->samples, &symbolizer->samples);
    results->unsymbolized_stacks += symbolizer->unsymbolized_stacks;
    if (files_note)
        text_assign(&results->files_note, files_note);
    text_assign(&results->current_files_note, files_note);
    results->status.sampler_losses = stacks->sampler_losses;
    results->status.late_stacks = symbolizer->late_stacks;
    results->status.lost_mappings = mappings_lost(symbolizer->mappings);
    results->status.quantum_ns = stacks->budget.quanta_ns[PACE_NEW];
    results->status.over_budget = budget_is_overspent(&stacks->budget);
    census_unref(results->census);
    results->census = census_ref(stacks->census_keeper.latest);
    text_assign(&results->runtimes_note, symbolizer->runtimes.processes.note);
    goroutine_counter_read(&symbolizer->goroutines, &results->goroutines);
    channel_end_amend(stacks->results);
    VECTOR_FREE(&symbolizer->named);
    symbolizer->unsymbolized_stacks = 0;
}

// After the stacks have been published, since a census can take long.
static void renew_census(struct stacks_thread *stacks)
{
    if (census_keeper_renew(&stacks->census_keeper, stacks->captures, stacks->census_need))
        publish_results(stacks);
    stacks->census_need = CENSUS_NOT_NEEDED;
}

static void finish_flush(struct stacks_thread *stacks, uint64_t number)
{
    stacks->finished_flush = number;
    *(uint64_t *)channel_begin_amend(stacks->flushed) = number;
    channel_end_amend(stacks->flushed);
}

void *stacks_loop_run(void *argument)
{
    struct stacks_thread *stacks = argument;
    enum {
        REQUESTS,
        CAPTURES,
        SAMPLES,
        MAPPINGS,
        SOURCES
    };
    struct pollfd sources[SOURCES] = {
        [REQUESTS] = {.fd = channel_fd(stacks->requests), .events = POLLIN},
        [CAPTURES] = {.fd = stacks->captures->ops->fd(stacks->captures), .events = POLLIN},
        [SAMPLES] = {.events = POLLIN},
        [MAPPINGS] = {.fd = mappings_fd(stacks->symbolizer.mappings), .events = POLLIN},
    };
    bool pausing = false;
    bool loading = false;
    uint64_t progress = 0;

    background_prioritize("perftop-stacks");
    // The helper is a fork, and keeps a copy of whatever memory is in use when it starts.
    // So the creator waits, and holds no lock then that fork() does not know, such as a
    // sanitizer's.
    symbols_poll(stacks->symbolizer.symbols);
    sem_post(&stacks->has_forked);
    if (stacks->hooks)
        kernel_stacks_warm(&stacks->symbolizer.kernel);
    while (!atomic_load(&stacks->stopping)) {
        int pause_ms =
            budget_is_overspent(&stacks->budget) ? OVER_BUDGET_MAPPING_PAUSE_MS : MAPPING_PAUSE_MS;
        uint64_t stack_count = atomic_load(&stacks->progress) - progress;
        int period_ms = stack_count < FEW_STACKS ? QUIET_DRAIN_PERIOD_MS : DRAIN_PERIOD_MS;
        bool is_urgent = !budget_is_overspent(&stacks->budget) &&
                         runtime_frames_has_young(&stacks->symbolizer.runtimes);
        int timeout_ms = pausing ? pause_ms : is_urgent ? YOUNG_RUNTIME_PERIOD_MS : period_ms;

        progress += stack_count;
        sources[SAMPLES].fd = stacks->sampler ? sampler_fd(stacks->sampler) : -1;
        sources[MAPPINGS].revents = 0;

        uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        poll(sources, pausing ? MAPPINGS : SOURCES, loading ? SYMBOL_POLL_MS : timeout_ms);
        pausing = sources[MAPPINGS].revents;
        symbols_poll(stacks->symbolizer.symbols);
        cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
        serve_request(stacks);
        stacks->excluded_mappings_ns +=
            mappings_take_excluded_ns(stacks->symbolizer.mappings, cpu_ns);
        loading = symbolizer_retry(&stacks->symbolizer) || stacks->annotation_is_due;
        steer(stacks);
        VECTOR_FOR_EACH (resolved, &stacks->symbolizer.named)
            census_keeper_note(&stacks->census_keeper, resolved);
        publish_results(stacks);
        if (stacks->finished_flush != stacks->started_flush)
            renew_census(stacks);
        if (!loading && stacks->finished_flush != stacks->started_flush)
            finish_flush(stacks, stacks->started_flush);
    }
    finish_flush(stacks, STOPPED);
    return NULL;
}
