// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/refresh.h"

#include <malloc.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "config.h"
#include "live/assemble.h"
#include "live/budget.h"
#include "live/calls.h"
#include "live/grants.h"
#include "live/growth.h"

// An open wait that is younger than this part of the interval is left to end by itself.
#define YOUNG_WAIT_FRACTION 20
// So is one that is younger than the quantum, up to this: a spent budget makes that minutes.
#define MAX_YOUNG_QUANTUM_NS NS_PER_S
#define MAX_TRIM_PERIOD_NS (60 * NS_PER_S)

static void add_note(struct refresher *refresher, const char *note)
{
    VECTOR_PUSH(&refresher->notes, text_from(note));
}

static int open_machine(struct refresher *refresher, const struct live_options *options,
                        struct error *error)
{
    uint8_t call_operands[SYSTEM_CALLS];
    struct collector_options collecting = {
        .events = &refresher->events,
        .call_operands = call_operands,
        .max_threads = options->max_threads,
        .diagnostics = options->diagnostics,
        .interrupt_isolated = options->interrupt_isolated,
        .disable_read_trigger = options->disable_read_trigger,
    };
    bool lacks_pmu = false;

    calls_fill_operands(call_operands);
    if (options->events)
        refresher->events = *options->events;
    else
        lacks_pmu = !event_list_default(&refresher->events);

    int status = collector_create(&collecting, &refresher->collector, error);
    if (status)
        return status;
    roster_init(&refresher->roster, refresher->collector, &refresher->events);
    status = resolver_create(refresher->collector,
                             options->cpu_share > 0 ? options->cpu_share : BUDGET_DEFAULT_SHARE,
                             &refresher->resolver, error);
    if (status)
        return status;
    if (lacks_pmu)
        add_note(refresher, EVENT_NO_PMU_NOTE);
    for (size_t i = 0; collector_note(refresher->collector, i); i++)
        add_note(refresher, collector_note(refresher->collector, i));
    if (!resolver_names_kernel(refresher->resolver))
        add_note(refresher, "kernel frames are unresolved, and wakers and some reasons missing: "
                            "/proc/kallsyms hides its addresses; "
                            "set kernel.kptr_restrict to 1, and grant CAP_SYSLOG");
    for (enum grant grant = 0; grant < GRANT_COUNT; grant++) {
        struct error missing;

        if (grant_check(grant, &missing))
            add_note(refresher, missing.message);
    }
    return 0;
}

int refresher_init(struct refresher *refresher, const struct live_options *options,
                   struct error *error)
{
    struct choice choice;

    *refresher = (struct refresher){0};

    int status = procfs_check(error);
    if (!status)
        status = open_machine(refresher, options, error);
    if (status)
        return status;
    // Batch output is worth the wait for the kernel's symbols: a burst at the start finds them
    // ready.
    if (!options->interactive) {
        resolver_flush(refresher->resolver,
                       &(struct flush_request){.interval_ns = options->delay_ns});
        resolver_await(refresher->resolver, 0);
    }
    roster_reap(&refresher->roster, clock_now_ns());
    if (options->command_pid)
        collector_await_launch(refresher->collector);
    if (options->command_pid)
        status = choice_mark_command(&refresher->roster, options->command_pid, error);
    if (!status)
        status = choice_resolve(&choice, options->filter, &refresher->roster, error);
    if (!status)
        status = refresher_choose(refresher, &choice, error);
    return status ? status
                  : regions_create(options, &refresher->roster, &refresher->choice,
                                   &refresher->regions, error);
}

void refresher_deinit(struct refresher *refresher)
{
    bool may_unload = !refresher->resolver || resolver_destroy(refresher->resolver);

    VECTOR_FOR_EACH (sighting, &refresher->harvest.sightings)
        sighting_deinit(sighting);
    VECTOR_FREE(&refresher->harvest.sightings);
    sample_list_deinit(&refresher->harvest.samples);
    text_unref(refresher->harvest.files_note);
    sampled_deinit(&refresher->sampled);
    VECTOR_FOR_EACH (note, &refresher->notes)
        text_unref(*note);
    VECTOR_FREE(&refresher->notes);
    regions_destroy(refresher->regions);
    choice_deinit(&refresher->choice);
    locks_deinit(&refresher->locks);
    roster_deinit(&refresher->roster);
    cpu_rows_deinit(&refresher->cpus);
    procfs_deinit(&refresher->procfs);
    session_unref(refresher->session);
    if (may_unload)
        collector_destroy(refresher->collector);
}

int refresher_choose(struct refresher *refresher, struct choice *choice, struct error *error)
{
    choice_deinit(&refresher->choice);
    refresher->choice = *choice;
    *choice = (struct choice){0};

    int status = choice_apply(&refresher->choice, &refresher->roster, error);
    return status ? status : regions_follow_choice(refresher->regions, &refresher->choice, error);
}

void refresher_sample(struct refresher *refresher, struct sampler *sampler)
{
    sampled_switch(&refresher->sampled, &refresher->roster, sampler);
    resolver_set_sampler(refresher->resolver, sampler);
}

static const struct session *describe_session(const struct event_list *events,
                                              uint64_t started_realtime_ns)
{
    struct session *session = session_create();
    struct utsname machine = {0};

    uname(&machine);
    session->version = text_from(PACKAGE_VERSION);
    session->host = text_from(machine.nodename);
    session->kernel = text_from(machine.release);
    session->architecture = text_from(machine.machine);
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

// A process that never waits is visited once all the same, for its command line.
static void list_open_waits(struct tracked_process *process, uint64_t began_by_ns,
                            struct flush_request *flush)
{
    bool wants_visit =
        !process->facts.command_line && !process->facts.kernel && !process->asked_for_command_line;

    VECTOR_FOR_EACH (item, &process->threads) {
        const struct tracked_thread *thread = *item;
        const struct thread_state *state = &thread->state;

        if (!thread->watched || thread->exited ||
            (!thread->active && thread->explained && !wants_visit))
            continue;
        if (wants_visit || (state->phase != PHASE_RUNNING && state->since_ns <= began_by_ns &&
                            !ledger_knows_open_wait(&thread->ledger, state)))
            VECTOR_PUSH(&flush->targets,
                        (struct wanted_stack){{thread->slot, thread->tid}, state->since_ns});
        process->asked_for_command_line = true;
        wants_visit = false;
    }
}

static void request_stacks(struct refresher *refresher, const struct refresh_request *request,
                           uint64_t began_by_ns)
{
    const struct roster *roster = &refresher->roster;
    struct flush_request flush = {.thread_count = roster->thread_count,
                                  .interval_ns = request->delay_ns,
                                  .excluded_cpu_ns = roster->excluded_cpu_ns,
                                  .unbudgeted = request->complete,
                                  .cpus_changed = collector_take_cpu_arrival(refresher->collector)};

    locks_review(&refresher->locks, roster, &flush);
    for (int focused = 1; focused >= 0; focused--)
        VECTOR_FOR_EACH (process, &roster->processes)
            if (((*process)->facts.serial == request->focus_serial) == focused)
                list_open_waits(*process, began_by_ns, &flush);
    resolver_flush(refresher->resolver, &flush);
}

static void take_costs(struct refresher *refresher, struct interval *interval)
{
    struct collector_tally tally;

    collector_read_tally(refresher->collector, &tally);
    tally.lost_stacks += refresher->harvest.sampler_losses.samples + refresher->harvest.late_stacks;
    tally.lost_events += refresher->harvest.sampler_losses.throttles;
    interval->lost.stacks =
        take_growth(tally.lost_stacks + refresher->orphaned_stacks, &refresher->lost.stacks);
    interval->lost.threads = take_growth(tally.lost_threads, &refresher->lost.threads);
    interval->lost.events =
        take_growth(tally.lost_events + refresher->harvest.lost_mappings, &refresher->lost.events);
    interval->hooks_ns = take_growth(tally.hooks_ns, &refresher->hooks_ns);
    FOR_EACH (region, interval->regions, interval->region_count)
        if (region->passes.probes_ns != UNKNOWN)
            interval->hooks_ns += region->passes.probes_ns;
    interval->self_ns = take_growth(resolver_self_cpu_ns(refresher->resolver), &refresher->self_ns);
}

static int cut(struct refresher *refresher, uint64_t *cut_ns, struct error *error)
{
    regions_cut(refresher->regions);
    return collector_cut(refresher->collector, cut_ns, error);
}

int refresher_start(struct refresher *refresher, struct error *error)
{
    uint64_t cut_ns;
    int status = cut(refresher, &cut_ns, error);

    if (status)
        return status;
    refresher->session_start_ns = cut_ns;
    refresher->session = describe_session(&refresher->events, realtime_at(cut_ns));
    refresher->boot_realtime_ns =
        clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) + clock_offsets.boot_ns;
    return 0;
}

void refresher_prime(struct refresher *refresher, uint64_t delay_ns)
{
    uint64_t cut_ns = refresher->session_start_ns;
    struct interval before = {0};

    roster_update(&refresher->roster, cut_ns);
    roster_end_interval(&refresher->roster, cut_ns);
    cpu_rows_take(&refresher->cpus, refresher->collector, &refresher->events, cut_ns, NULL);
    take_costs(refresher, &before);
    // Threads that found no place at the start are still missing.
    refresher->lost.threads = 0;
    request_stacks(refresher, &(struct refresh_request){.delay_ns = delay_ns}, cut_ns);
}

// What happened after the cut may be of a thread that the roster has yet to meet.
static void hand_out_sightings(struct refresher *refresher, uint64_t cut_ns)
{
    struct harvest *harvest = &refresher->harvest;
    size_t kept = 0;

    resolver_harvest(refresher->resolver, harvest);
    VECTOR_FOR_EACH (sighting, &harvest->sightings) {
        struct tracked_thread *thread =
            roster_find_thread(&refresher->roster, sighting->wait.slot, sighting->generation);

        if (sighting->wait.span.start_ns >= cut_ns &&
            (!thread || sighting->type != SIGHTING_COMMAND)) {
            harvest->sightings.items[kept++] = *sighting;
        } else if (thread) {
            locks_note(&refresher->locks, thread, sighting);
            roster_add_sighting(&refresher->roster, thread, sighting, cut_ns);
        } else {
            refresher->orphaned_stacks += sighting->wait.span.end_ns > refresher->session_start_ns;
            sighting_deinit(sighting);
        }
    }
    harvest->sightings.count = kept;
    if (!kept)
        VECTOR_FREE(&harvest->sightings);
}

static void fill_notes(struct refresher *refresher, struct interval *interval)
{
    const struct text **notes =
        ARENA_NEW(&interval->arena, const struct text *,
                  refresher->notes.count + regions_note_count(refresher->regions) +
                      refresher->choice.notes.count + SAMPLED_MAX_NOTES + 6);

    interval->notes = notes;
    if (refresher->all_have_exited)
        notes[interval->note_count++] =
            text_intern_string(&refresher->roster.names, "all that the filter names has exited");
    if (refresher->harvest.over_budget)
        notes[interval->note_count++] = text_intern_string(
            &refresher->roster.names,
            "over the CPU budget, so fewer stacks are taken; narrow the filter, or raise --budget");
    if (refresher->lost.threads)
        notes[interval->note_count++] = text_intern_string(
            &refresher->roster.names,
            "the thread table was full, so some threads are missing; raise --max-threads");
    if (user_cache_is_stalled(&refresher->procfs.users))
        notes[interval->note_count++] =
            text_intern_string(&refresher->roster.names,
                               "some users are shown by number: the name service does not answer");
    if (refresher->harvest.files_note)
        notes[interval->note_count++] =
            text_intern_string(&refresher->roster.names, refresher->harvest.files_note->chars);
    if (refresher->harvest.unsymbolized_stacks)
        notes[interval->note_count++] = text_intern_string(
            &refresher->roster.names, "some stacks show offsets: a symbol table was still loading");
    interval->note_count +=
        sampled_notes(&refresher->sampled, &refresher->roster, &refresher->harvest.sampler_losses,
                      notes + interval->note_count);
    VECTOR_FOR_EACH (note, &refresher->choice.notes)
        notes[interval->note_count++] = *note;
    VECTOR_FOR_EACH (note, &refresher->notes)
        notes[interval->note_count++] = *note;
    for (size_t i = 0; i < regions_note_count(refresher->regions); i++)
        notes[interval->note_count++] = regions_note(refresher->regions, i);
    interval->filter = refresher->choice.description;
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

int refresher_refresh(struct refresher *refresher, const struct refresh_request *request,
                      const struct interval **out, struct error *error)
{
    struct roster *roster = &refresher->roster;
    uint64_t cut_ns;
    int status = cut(refresher, &cut_ns, error);

    if (status)
        return status;

    struct interval *interval = interval_create(refresher->session);
    interval->start_ns = roster->interval_start_ns - refresher->session_start_ns;
    interval->elapsed_ns = cut_ns - roster->interval_start_ns;
    interval->end_realtime_ns = realtime_at(cut_ns);
    roster_update(roster, cut_ns);
    regions_take(refresher->regions, interval);
    cpu_rows_take(&refresher->cpus, refresher->collector, &refresher->events, cut_ns, interval);

    uint64_t young_ns = MAX(MIN(refresher->harvest.quantum_ns, MAX_YOUNG_QUANTUM_NS),
                            request->delay_ns / YOUNG_WAIT_FRACTION);
    request_stacks(refresher, request, request->complete ? cut_ns : cut_ns - MIN(young_ns, cut_ns));
    procfs_refresh_rss(&refresher->procfs, roster, cut_ns);
    resolver_await(refresher->resolver, request->complete ? 0 : cut_ns + request->patience_ns);
    hand_out_sightings(refresher, cut_ns);
    refresher->orphaned_stacks +=
        sampled_hand_out(&refresher->sampled, roster, &refresher->harvest.samples, cut_ns);
    locks_resolve(&refresher->locks, roster, cut_ns, interval);

    assemble_processes(&(struct assembly){roster, &refresher->procfs.users, cut_ns,
                                          refresher->session_start_ns, refresher->boot_realtime_ns},
                       interval);
    refresher->all_have_exited = choice_has_exited(&refresher->choice, roster);
    take_costs(refresher, interval);
    fill_notes(refresher, interval);
    *out = interval_seal(interval);
    roster_end_interval(roster, cut_ns);
    return_free_memory(refresher, cut_ns);
    return 0;
}
