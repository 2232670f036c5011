// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/refresher.h"

#include <errno.h>
#include <malloc.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "config.h"
#include "live/optional_capabilities.h"
#include "live/stacks/budget.h"
#include "live/threads/assemble.h"
#include "live/threads/growth.h"
#include "verdicts/syscalls.h"

// An open wait that is younger than this part of the interval is left to end by itself.
#define YOUNG_WAIT_FRACTION 20
// So is one that is younger than the quantum, up to this: a spent budget makes that minutes.
#define MAX_YOUNG_QUANTUM_NS NS_PER_S
#define MAX_TRIM_PERIOD_NS (60 * NS_PER_S)
#define LARGE_ALLOCATION_BYTES (2 << 20)
// Each round of following chains can fetch one more thread that is not watched.
#define MAX_CHAIN_ROUNDS 8
// From /proc, the threads that have run take turns at this many samples a refresh.
#define POLLED_SAMPLES 32

static void add_note(struct refresher *refresher, const char *note)
{
    VECTOR_PUSH(&refresher->notes, text_from(note));
}

static int open_threads(struct refresher *refresher, const struct refresher_options *options,
                        struct capture_source *captures, struct error *error)
{
    thread_table_init(&refresher->thread_table, refresher->records, &refresher->events);
    return stacks_thread_create(captures, options->diagnostics,
                                options->cpu_share > 0 ? options->cpu_share : BUDGET_BASE_SHARE,
                                &refresher->stacks_thread, error);
}

static int open_proc(struct refresher *refresher, const struct refresher_options *options,
                     struct error *error)
{
    int status = polled_records_create(&refresher->polled, error);

    if (status)
        return status;
    refresher->records = polled_records_source(refresher->polled);
    status = polled_captures_create(refresher->polled, &refresher->polled_captures, error);
    if (status)
        return status;
    if (options->why_polled)
        refresher->polled_note =
            "from /proc alone, as BPF cannot run; perftop doctor has the remedy";
    else if (refresher->records->lacks_other_users)
        refresher->polled_note =
            "your processes only; sudo adds all others, short waits and counters";
    else
        refresher->polled_note = "from /proc alone; BPF adds short waits, wakers and counters";
    add_note(refresher, "from /proc, stacks are samples, a thread's last interval is missed, and "
                        "sockets name no peer");
    if (options->why_polled)
        add_note(refresher, options->why_polled);
    return open_threads(refresher, options, refresher->polled_captures, error);
}

static int open_machine(struct refresher *refresher, const struct refresher_options *options,
                        struct error *error)
{
    uint8_t call_operands[SYSTEM_CALLS];
    struct collector_options collecting = {
        .events = &refresher->events,
        .call_operands = call_operands,
        .max_threads = options->max_threads,
        .diagnostics = options->diagnostics,
        .btf_path = options->btf_path,
        .interrupt_isolated = options->interrupt_isolated,
        .awaits_launch = options->command_pid != 0,
    };
    bool lacks_pmu = false;

    calls_fill_operands(call_operands);
    if (options->events)
        refresher->events = *options->events;
    else
        lacks_pmu = !event_list_default(&refresher->events);
    // A list that is full goes without.
    if (options->counts_io)
        event_list_parse(&refresher->events, EVENTS_OF_IO, NULL);

    int status = collector_create(&collecting, &refresher->collector, error);
    if (status)
        return status;
    refresher->records = collector_records(refresher->collector);
    status = open_threads(refresher, options, collector_captures(refresher->collector), error);
    if (status)
        return status;
    if (lacks_pmu)
        add_note(refresher, EVENT_NO_PMU_NOTE);
    for (size_t i = 0; collector_note(refresher->collector, i); i++)
        add_note(refresher, collector_note(refresher->collector, i));
    if (!stacks_thread_names_kernel(refresher->stacks_thread))
        add_note(refresher, "kernel frames are unresolved, and wakers and some reasons missing: "
                            "/proc/kallsyms hides its addresses; "
                            "set kernel.kptr_restrict to 1, and grant CAP_SYSLOG");
    for (enum optional_capability which = 0; which < OPTIONAL_CAP_COUNT; which++) {
        struct error missing;

        if (optional_capabilities_check(which, &missing))
            add_note(refresher, missing.message);
    }
    return 0;
}

int refresher_init(struct refresher *refresher, const struct refresher_options *options,
                   struct error *error)
{
    struct live_filter live_filter;

    *refresher = (struct refresher){0};
    // By itself malloc raises both to the size of the largest burst, and then keeps that much for
    // each thread. An interval's arrays stay below them, and so cause no page faults.
    mallopt(M_MMAP_THRESHOLD, LARGE_ALLOCATION_BYTES);
    mallopt(M_TRIM_THRESHOLD, LARGE_ALLOCATION_BYTES);

    int status = procfs_check(error);
    if (!status)
        status = options->is_polled ? open_proc(refresher, options, error)
                                    : open_machine(refresher, options, error);
    if (status)
        return status;
    // Batch output is worth the wait for the kernel's symbols: a burst at the start finds them
    // ready.
    if (!options->interactive) {
        stacks_thread_flush(refresher->stacks_thread,
                            &(struct flush_request){.interval_ns = options->delay_ns});
        stacks_thread_await(refresher->stacks_thread, 0);
    }
    thread_table_reap(&refresher->thread_table, clock_now_ns());
    refresher->command_pid = options->command_pid;
    if (options->command_pid)
        status = live_filter_mark_command(&refresher->thread_table, options->command_pid, error);
    if (!status)
        status =
            live_filter_resolve(&live_filter, options->filter, &refresher->thread_table, error);
    if (!status)
        status = refresher_set_filter(refresher, &live_filter, error);
    return status ? status : refresher_add_regions(refresher, options, error);
}

int refresher_add_regions(struct refresher *refresher, const struct refresher_options *options,
                          struct error *error)
{
    const struct region_passes_options wanted = {
        refresher->collector, options->regions, options->region_count,
        !filter_is_empty(options->filter) && !options->command_pid, options->diagnostics};

    return region_passes_create(&wanted, &refresher->thread_table, &refresher->live_filter,
                                &refresher->regions, error);
}

void refresher_deinit(struct refresher *refresher)
{
    bool may_unload = !refresher->stacks_thread || stacks_thread_destroy(refresher->stacks_thread);

    stacks_results_deinit(&refresher->results);
    sample_router_deinit(&refresher->sample_router);
    VECTOR_FOR_EACH (note, &refresher->notes)
        text_unref(*note);
    VECTOR_FREE(&refresher->notes);
    region_passes_destroy(refresher->regions);
    live_filter_deinit(&refresher->live_filter);
    chains_deinit(&refresher->chains);
    locks_deinit(&refresher->locks);
    thread_table_deinit(&refresher->thread_table);
    cpu_rows_deinit(&refresher->cpus);
    machine_reader_deinit(&refresher->machine);
    group_reader_deinit(&refresher->groups);
    procfs_deinit(&refresher->procfs);
    session_unref(refresher->session);
    if (!may_unload)
        return;
    collector_destroy(refresher->collector);
    polled_captures_destroy(refresher->polled_captures);
    polled_records_destroy(refresher->polled);
}

int refresher_set_filter(struct refresher *refresher, struct live_filter *live_filter,
                         struct error *error)
{
    live_filter_deinit(&refresher->live_filter);
    refresher->live_filter = *live_filter;
    *live_filter = (struct live_filter){0};

    int status = live_filter_apply(&refresher->live_filter, &refresher->thread_table, error);
    return status ? status
                  : region_passes_follow_filter(refresher->regions, &refresher->live_filter, error);
}

void refresher_set_sampler(struct refresher *refresher, struct sampler *sampler)
{
    sample_router_switch(&refresher->sample_router, &refresher->thread_table, sampler);
    stacks_thread_set_sampler(refresher->stacks_thread, sampler);
}

static const struct session *describe_session(const struct event_list *events, bool is_polled,
                                              uint64_t started_realtime_ns)
{
    struct session *session = session_create();
    struct utsname machine = {0};

    uname(&machine);
    session->version = text_from(PACKAGE_VERSION);
    session->host = text_from(machine.nodename);
    session->kernel = text_from(machine.release);
    session->architecture = text_from(machine.machine);
    session->is_polled = is_polled;
    session->started_realtime_ns = started_realtime_ns;
    FOR_EACH (event, events->events, events->count)
        session->events[session->event_count++] = (struct session_event){
            .name = text_from(event->name),
            .attr = event->origin == EVENT_FROM_PERF
                        ? text_create((const char *)&event->attr, sizeof(event->attr))
                        : NULL,
        };
    return session;
}

static uint64_t realtime_at(uint64_t monotonic_ns)
{
    return clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - monotonic_ns);
}

// Which open waits a refresh fetches.
struct wait_choice {
    uint64_t cut_ns;
    uint64_t began_by_ns;
    size_t turns; // a thread that has run is fetched at one refresh in this many
    size_t turn;
};

static bool wants_open_wait(const struct tracked_thread *thread, const struct wait_choice *choice,
                            bool unbudgeted)
{
    const struct thread_state *state = &thread->state;

    return state->phase != PHASE_RUNNING && state->since_ns <= choice->began_by_ns &&
           (state->since_ns < choice->cut_ns ||
            (thread->slot + choice->turn) % choice->turns == 0) &&
           !attribution_knows_open_wait(&thread->attribution, state) &&
           (unbudgeted || !routines_assume(thread->attribution.routines, state, choice->cut_ns));
}

// A process that never waits is visited once all the same, for its command line.
static void list_open_waits(struct tracked_process *process, const struct wait_choice *choice,
                            struct flush_request *flush)
{
    bool wants_visit =
        !process->facts.command_line && !process->facts.kernel && !process->asked_for_command_line;

    if (process->is_settled && !wants_visit)
        return;
    process->is_settled = true;
    VECTOR_FOR_EACH (item, &process->threads) {
        const struct tracked_thread *thread = *item;
        const struct thread_state *state = &thread->state;

        if (!thread->watched || thread->exited ||
            (!thread->active && thread->explained && !wants_visit))
            continue;
        process->is_settled = false;
        if (wants_visit || wants_open_wait(thread, choice, flush->unbudgeted))
            VECTOR_PUSH(&flush->targets,
                        (struct wanted_stack){{thread->slot, thread->tid}, state->since_ns});
        process->asked_for_command_line = true;
        wants_visit = false;
    }
}

// With what the chains have asked for.
static struct flush_request begin_flush(struct refresher *refresher,
                                        const struct refresher_request *request)
{
    struct flush_request flush = {.thread_count = refresher->thread_table.thread_count,
                                  .interval_ns = request->delay_ns,
                                  .excluded_cpu_ns = refresher->thread_table.excluded_cpu_ns,
                                  .unbudgeted = request->complete};

    chains_request(&refresher->chains, &flush);
    return flush;
}

static void list_active(const struct thread_table *thread_table, struct flush_request *flush)
{
    pid_t last = 0;

    VECTOR_FOR_EACH (thread, &thread_table->active) {
        pid_t pid = (*thread)->process->facts.pid;

        if ((*thread)->watched && pid != last)
            VECTOR_PUSH(&flush->active, last = pid);
    }
}

static void request_stacks(struct refresher *refresher, const struct refresher_request *request,
                           uint64_t began_by_ns, uint64_t cut_ns)
{
    const struct thread_table *thread_table = &refresher->thread_table;
    struct flush_request flush = begin_flush(refresher, request);
    struct wait_choice choice = {cut_ns, began_by_ns, 1, refresher->turn++};

    if (refresher->polled && !request->complete && cut_ns != refresher->session_start_ns)
        choice.turns += thread_table->active.count / POLLED_SAMPLES;
    flush.cpus_changed = refresher->records->cpu_has_arrived;
    list_active(thread_table, &flush);
    locks_review(&refresher->locks, thread_table, &flush, clock_now_ns());
    for (int focused = 1; focused >= 0; focused--)
        VECTOR_FOR_EACH (process, &thread_table->processes)
            if (((*process)->facts.serial == request->focus_serial) == focused)
                list_open_waits(*process, &choice, &flush);
    stacks_thread_flush(refresher->stacks_thread, &flush);
}

static void take_costs(struct refresher *refresher, struct interval *interval)
{
    struct record_stats stats;

    refresher->records->ops->read_stats(refresher->records, &stats);
    stats.lost_stacks +=
        refresher->results.status.sampler_losses.samples + refresher->results.status.late_stacks;
    stats.lost_events += refresher->results.status.sampler_losses.throttles;
    interval->lost.stacks =
        growth_take(stats.lost_stacks + refresher->orphaned_stacks, &refresher->lost.stacks);
    interval->lost.threads = growth_take(stats.lost_threads, &refresher->lost.threads);
    interval->lost.events = growth_take(stats.lost_events + refresher->results.status.lost_mappings,
                                        &refresher->lost.events);
    interval->hooks_ns = growth_take(stats.hooks_ns, &refresher->hooks_ns);
    FOR_EACH (region, interval->regions, interval->region_count)
        if (region->passes.probes_ns != UNKNOWN)
            interval->hooks_ns += region->passes.probes_ns;
    interval->self_ns =
        growth_take(stacks_thread_self_cpu_ns(refresher->stacks_thread), &refresher->self_ns);
}

static int cut(struct refresher *refresher, uint64_t *cut_ns, struct error *error)
{
    region_passes_cut(refresher->regions);
    return refresher->records->ops->cut(refresher->records, cut_ns, error);
}

int refresher_start(struct refresher *refresher, struct error *error)
{
    uint64_t cut_ns;
    int status = cut(refresher, &cut_ns, error);

    if (status)
        return status;
    refresher->session_start_ns = cut_ns;
    refresher->session =
        describe_session(&refresher->events, refresher->polled, realtime_at(cut_ns));
    refresher->boot_realtime_ns =
        clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) + clock_offsets.boot_ns;
    return 0;
}

void refresher_prime(struct refresher *refresher, uint64_t delay_ns)
{
    uint64_t cut_ns = refresher->session_start_ns;
    struct interval before = {0};

    thread_table_update(&refresher->thread_table, cut_ns);
    thread_table_end_interval(&refresher->thread_table, cut_ns);
    cpu_rows_take(&refresher->cpus, refresher->records, &refresher->events, cut_ns, NULL);
    machine_reader_take(&refresher->machine, NULL);
    take_costs(refresher, &before);
    // Threads that found no place at the start are still missing.
    refresher->lost.threads = 0;
    request_stacks(refresher, &(struct refresher_request){.delay_ns = delay_ns}, cut_ns, cut_ns);
}

// What happened after the cut may be of a thread that the thread table has yet to meet.
static void hand_out_resolved_waits(struct refresher *refresher, uint64_t cut_ns)
{
    struct stacks_results *results = &refresher->results;
    __typeof__(results->resolved_waits) later = {0};

    stacks_thread_take_results(refresher->stacks_thread, results);
    VECTOR_FOR_EACH (resolved, &results->resolved_waits) {
        struct tracked_thread *thread = thread_table_find_thread(
            &refresher->thread_table, resolved->wait.slot, resolved->generation);

        if (thread)
            open_waits_note(&refresher->chains.open_waits, thread, resolved);
        if (resolved->wait.span.start_ns >= cut_ns &&
            (!thread || resolved->type != RESOLVED_COMMAND)) {
            VECTOR_PUSH(&later, *resolved);
        } else if (thread) {
            locks_note(&refresher->locks, thread, resolved);
            thread_table_add_resolved(&refresher->thread_table, thread, resolved, cut_ns);
        } else {
            refresher->orphaned_stacks += resolved->wait.span.end_ns > refresher->session_start_ns;
            resolved_wait_deinit(resolved);
        }
    }
    VECTOR_FREE(&results->resolved_waits);
    results->resolved_waits = later;
}

// `is_flushed` says whether the stacks thread has done all that it was asked.
static void follow_waits(struct refresher *refresher, const struct refresher_request *request,
                         bool is_flushed, uint64_t cut_ns, struct interval *interval)
{
    struct chains_input input = {&refresher->thread_table, .cut_ns = cut_ns,
                                 .session_start_ns = refresher->session_start_ns};
    uint64_t deadline_ns = request->complete ? 0 : cut_ns + request->patience_ns;

    for (int round = 1;; round++) {
        chains_restore_verdicts(&refresher->chains, input.thread_table);
        locks_find_holders(&refresher->locks, input.thread_table, cut_ns);
        input.census = refresher->results.census;
        if (!chains_follow(&refresher->chains, &input) || !is_flushed || round == MAX_CHAIN_ROUNDS)
            break;

        struct flush_request flush = begin_flush(refresher, request);
        uint64_t unsymbolized_stacks = refresher->results.unsymbolized_stacks;

        stacks_thread_flush(refresher->stacks_thread, &flush);
        is_flushed = stacks_thread_await(refresher->stacks_thread, deadline_ns);
        hand_out_resolved_waits(refresher, cut_ns);
        refresher->results.unsymbolized_stacks += unsymbolized_stacks;
    }
    locks_find_deadlocks(&refresher->locks, interval);
    chains_finish(&refresher->chains, &input, interval);
}

// NULL if all is well.
static const char *chains_note(const struct refresher *refresher)
{
    const struct census *census = refresher->results.census;

    if (census && census->status == -E2BIG)
        return "some waits name no other side: more than 262,144 sockets and pipes are open";
    if (census && census->status)
        return "open waits on sockets, pipes, file locks and FUSE name no other side: the kernel "
               "refuses to list open files; -v shows why";
    return refresher->chains.set.overflowed
               ? "some waits name no other side: there are too many chains; narrow the filter"
               : NULL;
}

static void fill_notes(struct refresher *refresher, struct interval *interval)
{
    const struct text **notes =
        ARENA_NEW(&interval->arena, const struct text *,
                  refresher->notes.count + region_passes_note_count(refresher->regions) +
                      refresher->live_filter.notes.count + SAMPLE_ROUTER_MAX_NOTES + 11);

    interval->notes = notes;
    if (refresher->all_have_exited)
        notes[interval->note_count++] = text_intern_string(&refresher->thread_table.names,
                                                           "all that the filter names has exited");
    if (refresher->polled) {
        const char *lacks[] = {refresher->polled_note, polled_records_note(refresher->polled),
                               polled_captures_note(refresher->polled_captures)};

        FOR_EACH (lack, lacks, ARRAY_LEN(lacks))
            if (*lack)
                notes[interval->note_count++] =
                    text_intern_string(&refresher->thread_table.names, *lack);
    }
    if (refresher->results.status.over_budget)
        notes[interval->note_count++] = text_intern_string(
            &refresher->thread_table.names,
            "over the CPU budget, so fewer stacks are taken; narrow the filter, or raise --budget");
    if (refresher->lost.threads)
        notes[interval->note_count++] = text_intern_string(
            &refresher->thread_table.names,
            "the thread table was full, so some threads are missing; raise --max-threads");
    if (users_is_stalled(&refresher->procfs.users))
        notes[interval->note_count++] =
            text_intern_string(&refresher->thread_table.names,
                               "some users are shown by number: the name service does not answer");
    if (chains_note(refresher))
        notes[interval->note_count++] =
            text_intern_string(&refresher->thread_table.names, chains_note(refresher));
    if (refresher->results.files_note)
        notes[interval->note_count++] = text_intern_string(&refresher->thread_table.names,
                                                           refresher->results.files_note->chars);
    if (refresher->results.runtimes_note)
        notes[interval->note_count++] = refresher->results.runtimes_note;
    if (refresher->results.unsymbolized_stacks)
        notes[interval->note_count++] =
            text_intern_string(&refresher->thread_table.names,
                               "some stacks show offsets: a symbol table was still loading");
    interval->note_count += sample_router_notes(&refresher->sample_router, &refresher->thread_table,
                                                &refresher->results.status.sampler_losses,
                                                notes + interval->note_count);
    VECTOR_FOR_EACH (note, &refresher->live_filter.notes)
        notes[interval->note_count++] = *note;
    VECTOR_FOR_EACH (note, &refresher->notes)
        notes[interval->note_count++] = *note;
    for (size_t i = 0; i < region_passes_note_count(refresher->regions); i++)
        notes[interval->note_count++] = region_passes_note(refresher->regions, i);
    interval->filter = refresher->live_filter.description;
}

// A burst, and above all the start, frees much that malloc would otherwise keep for good.
static void return_free_memory(struct refresher *refresher, uint64_t cut_ns)
{
    uint64_t age_ns = cut_ns - refresher->session_start_ns;

    if (age_ns < refresher->next_trim_age_ns)
        return;
    malloc_trim(0);
    refresher->next_trim_age_ns = age_ns + MIN(MAX(age_ns, NS_PER_S), MAX_TRIM_PERIOD_NS);
}

int refresher_refresh(struct refresher *refresher, const struct refresher_request *request,
                      const struct interval **out, struct error *error)
{
    struct thread_table *thread_table = &refresher->thread_table;
    uint64_t cut_ns;
    int status = cut(refresher, &cut_ns, error);

    if (status)
        return status;

    struct interval *interval = interval_create(refresher->session);
    interval->start_ns = thread_table->scope.interval_start_ns - refresher->session_start_ns;
    interval->elapsed_ns = cut_ns - thread_table->scope.interval_start_ns;
    interval->end_realtime_ns = realtime_at(cut_ns);
    interval->command_pid = refresher->command_pid;
    thread_table_update(thread_table, cut_ns);
    region_passes_take(refresher->regions, interval);
    cpu_rows_take(&refresher->cpus, refresher->records, &refresher->events, cut_ns, interval);
    machine_reader_take(&refresher->machine, &interval->machine);

    uint64_t young_ns = MAX(MIN(refresher->results.status.quantum_ns, MAX_YOUNG_QUANTUM_NS),
                            request->delay_ns / YOUNG_WAIT_FRACTION);
    // No wait that ends by itself has a stack if it is polled.
    bool wants_all = request->complete || refresher->polled;
    request_stacks(refresher, request, wants_all ? cut_ns : cut_ns - MIN(young_ns, cut_ns), cut_ns);
    procfs_refresh_rss(&refresher->procfs, thread_table, cut_ns);
    bool is_flushed = stacks_thread_await(refresher->stacks_thread,
                                          request->complete ? 0 : cut_ns + request->patience_ns);
    hand_out_resolved_waits(refresher, cut_ns);
    refresher->orphaned_stacks += sample_router_hand_out(&refresher->sample_router, thread_table,
                                                         &refresher->results.samples, cut_ns);
    follow_waits(refresher, request, is_flushed, cut_ns, interval);

    assemble_processes(&(struct assemble_input){thread_table, &refresher->procfs.users, cut_ns,
                                                refresher->session_start_ns,
                                                refresher->boot_realtime_ns},
                       interval);
    if (request->wants_groups)
        group_reader_fill(&refresher->groups, interval);
    interval_set_goroutines(interval, refresher->results.goroutines.items,
                            refresher->results.goroutines.count);
    refresher->all_have_exited = live_filter_has_exited(&refresher->live_filter, thread_table);
    take_costs(refresher, interval);
    fill_notes(refresher, interval);
    *out = interval_seal(interval);
    thread_table_end_interval(thread_table, cut_ns);
    return_free_memory(refresher, cut_ns);
    // A failure leaves the members as they were, for the next refresh to try again.
    live_filter_follow_members(&refresher->live_filter, thread_table, NULL);
    return 0;
}
