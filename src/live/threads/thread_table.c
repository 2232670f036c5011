// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/thread_table.h"

#include <string.h>

#include "base/clock.h"
#include "live/threads/exits.h"

// Slots are first used in rising order, so this many unused ones in a row end the search. It only
// has to exceed the number of threads that can be taking a slot at the same moment.
#define FRESH_SLOTS_AT_END 1024
#define SCAN_BATCH 16
#define MIN_NAMES_TO_SWEEP 4096
// Unwatched threads that have exited are dropped in batches of this many. Until then they still
// give a waker its serial.
#define MAX_UNWATCHED_EXITS 1024

struct new_thread {
    uint32_t slot;
    struct thread_identity identity;
    bool is_late; // it got its record later than its fork
};

void thread_table_init(struct thread_table *thread_table, struct record_source *records,
                       const struct event_list *events)
{
    *thread_table = (struct thread_table){.records = records, .scope.events = events};
    thread_table->scope.interval_start_ns = UINT64_MAX;
    FOR_EACH (event, events->events, events->count)
        thread_table->counted_events += event_is_charged(event);
    cgroup_tree_init(&thread_table->scope.cgroups, records->root_cgroup_id);
}

static void thread_destroy(struct tracked_thread *thread)
{
    text_unref(thread->comm);
    text_unref(thread->name);
    attribution_deinit(&thread->attribution);
    VECTOR_FREE(&thread->moves);
    VECTOR_FREE(&thread->segments);
    free(thread->lengths);
    free(thread->latency);
    free(thread);
}

static void process_destroy(struct tracked_process *process)
{
    VECTOR_FOR_EACH (thread, &process->threads)
        thread_destroy(*thread);
    VECTOR_FREE(&process->threads);
    text_unref(process->facts.comm);
    text_unref(process->facts.command_line);
    text_unref(process->oom_limit);
    free(process);
}

void thread_table_deinit(struct thread_table *thread_table)
{
    VECTOR_FOR_EACH (process, &thread_table->processes)
        process_destroy(*process);
    VECTOR_FREE(&thread_table->processes);
    VECTOR_FREE(&thread_table->active);
    VECTOR_FREE(&thread_table->by_slot);
    VECTOR_FREE(&thread_table->notices);
    VECTOR_FREE(&thread_table->new_cgroups);
    table_deinit(&thread_table->scope.filter.cgroup_paths);
    table_deinit(&thread_table->processes_by_key);
    table_deinit(&thread_table->exited_threads);
    table_deinit(&thread_table->scope.filter.cgroups);
    cgroup_tree_deinit(&thread_table->scope.cgroups);
    text_pool_deinit(&thread_table->names);
}

static void activate(struct thread_table *thread_table, struct tracked_thread *thread)
{
    if (thread->active)
        return;
    thread->active = true;
    thread->process->is_settled = false;
    VECTOR_PUSH(&thread_table->active, thread);
    // It was reported as blocked for the intervals that it slept through, so its split catches up.
    if (thread->asleep)
        time_split_advance(&thread->reported, &thread->state,
                           thread_table->scope.interval_start_ns);
}

static uint64_t record_key(uint32_t slot, uint32_t generation)
{
    return (uint64_t)generation << 32 | slot;
}

static struct tracked_thread *thread_in(const struct thread_table *thread_table, uint32_t slot)
{
    return slot < thread_table->by_slot.count ? thread_table->by_slot.items[slot] : NULL;
}

struct tracked_thread *thread_table_find_thread(const struct thread_table *thread_table,
                                                uint32_t slot, uint32_t generation)
{
    struct tracked_thread *thread = thread_in(thread_table, slot);

    if (thread && thread->generation == generation)
        return thread;
    return table_get(&thread_table->exited_threads, record_key(slot, generation));
}

static struct tracked_process *process_for(struct thread_table *thread_table,
                                           const struct thread_identity *identity)
{
    struct tracked_process *process =
        table_get(&thread_table->processes_by_key, identity->process_key);

    if (process)
        return process;
    process = NEW(struct tracked_process);
    process->key = identity->process_key;
    process->parent_key = identity->parent_key;
    process->start_boot_ns = identity->process_start_boot_ns;
    process->facts.serial = ++thread_table->last_serial;
    process->facts.pid = identity->pid;
    process->facts.rss_bytes = UNKNOWN;
    table_add(&thread_table->processes_by_key, process->key, process);
    VECTOR_PUSH(&thread_table->processes, process);
    return process;
}

// A thread that found the table full at its fork has missed the marks that it would have inherited.
static uint8_t marks_to_inherit(const struct thread_table *thread_table,
                                const struct tracked_process *process)
{
    const struct tracked_process *parent =
        table_get(&thread_table->processes_by_key, process->parent_key);

    if (process->threads.count)
        return process->threads.items[0]->marks & (MARK_PID | MARK_COMMAND);
    return parent && parent->threads.count
               ? parent->threads.items[0]->marks & thread_table->scope.filter.marks_for_children
               : 0;
}

static void identify(struct thread_table *thread_table, struct tracked_thread *thread,
                     const struct thread_identity *identity)
{
    struct tracked_process *process = thread->process;
    bool leads = identity->tid == identity->pid && thread->serial >= process->named_by;

    if (!thread->comm || strcmp(thread->comm->chars, identity->comm) != 0) {
        text_assign(&thread->comm, text_intern_string(&thread_table->names, identity->comm));
        text_assign(&thread->name, NULL);
    }
    thread->tid = identity->tid;
    thread->own_tid = identity->own_tid;
    thread->uid = identity->uid;
    process->facts.ppid = identity->ppid;
    process->rss_stale = true;
    if (!leads && process->facts.comm)
        return;
    // A later thread leads only if it called exec, and then it has the new name.
    process->named_by = leads ? thread->serial : 0;
    process->facts.kernel = identity->kernel;
    text_assign(&process->facts.comm, thread->comm);
    process->facts.uid = identity->uid;
}

static struct record_summary summary_of(const struct thread_table *thread_table, uint32_t slot)
{
    struct record_summary summary;

    thread_table->records->ops->read_summaries(thread_table->records, slot, 1, &summary);
    return summary;
}

bool thread_table_mark(struct thread_table *thread_table, const struct tracked_thread *thread,
                       uint8_t kept, uint8_t added)
{
    uint8_t before = summary_of(thread_table, thread->slot).marks;
    uint8_t marks = (before & kept) | added;

    thread_table->records->ops->set_marks(thread_table->records, thread->slot, marks);
    return marks != before;
}

static void admit(struct thread_table *thread_table, const struct new_thread *new_thread)
{
    struct record_summary summary = summary_of(thread_table, new_thread->slot);
    struct tracked_thread *thread =
        mem_alloc(1, sizeof(*thread) + thread_table->counted_events * sizeof(thread->counts[0]));

    thread->process = process_for(thread_table, &new_thread->identity);
    thread->serial = ++thread_table->last_serial;
    thread->slot = new_thread->slot;
    thread->generation = summary.generation;
    thread->marks = summary.marks;
    if (new_thread->is_late) {
        thread->marks |= marks_to_inherit(thread_table, thread->process);
        thread_table_mark(thread_table, thread, 0, thread->marks);
    }
    thread->enrolled_ns = thread->reported.until_ns = new_thread->identity.enrolled_ns;
    identify(thread_table, thread, &new_thread->identity);
    VECTOR_PUSH(&thread->process->threads, thread);
    thread->process->living_threads++;
    while (thread_table->by_slot.count <= thread->slot)
        VECTOR_PUSH(&thread_table->by_slot, NULL);
    thread_table->by_slot.items[thread->slot] = thread;
    thread_table->thread_count++;
    activate(thread_table, thread);
}

static int compare_births(const void *a, const void *b)
{
    const struct thread_identity *first = &((const struct new_thread *)a)->identity;
    const struct thread_identity *second = &((const struct new_thread *)b)->identity;

    if (first->process_start_boot_ns != second->process_start_boot_ns)
        return COMPARE(first->process_start_boot_ns, second->process_start_boot_ns);
    return COMPARE(first->enrolled_ns, second->enrolled_ns);
}

static bool is_unchanged(const struct tracked_thread *thread, const struct record_version *version)
{
    return thread->asleep && !memcmp(&thread->version, version, sizeof(*version));
}

// Admits the new threads, oldest first, and activates those whose record has changed.
static void scan(struct thread_table *thread_table, bool at_cut)
{
    VECTOR(struct new_thread) new_threads = {0};
    size_t first_new_process = thread_table->processes.count;
    struct record_source *records = thread_table->records;
    struct record_summary batch[SCAN_BATCH];

    for (uint32_t slot = 0, fresh = 0; slot < records->capacity && fresh < FRESH_SLOTS_AT_END;
         slot++) {
        struct tracked_thread *thread = thread_in(thread_table, slot);
        const struct tracked_thread *ahead = thread_in(thread_table, slot + SCAN_BATCH);
        const struct record_summary *summary = &batch[slot % SCAN_BATCH];
        struct thread_reading reading;

        if (summary == batch)
            records->ops->read_summaries(records, slot, MIN(SCAN_BATCH, records->capacity - slot),
                                         batch);
        // Nearly all of a scan's time goes to cache misses. These two may lie in different lines.
        if (ahead) {
            __builtin_prefetch(&ahead->version);
            __builtin_prefetch(&ahead->asleep);
        }
        fresh = summary->is_used || summary->generation ? 0 : fresh + 1;
        if (thread && !is_unchanged(thread, &summary->version))
            activate(thread_table, thread);
        else if (!thread && summary->is_used &&
                 records->ops->read_thread(records, slot, at_cut, &reading))
            VECTOR_PUSH(&new_threads,
                        (struct new_thread){slot, reading.identity, !reading.state.is_newborn});
    }
    VECTOR_SORT(&new_threads, compare_births);
    VECTOR_FOR_EACH (new_thread, &new_threads)
        admit(thread_table, new_thread);
    VECTOR_FREE(&new_threads);
    for (size_t i = first_new_process; i < thread_table->processes.count; i++) {
        struct tracked_process *process = thread_table->processes.items[i];
        const struct tracked_process *parent =
            table_get(&thread_table->processes_by_key, process->parent_key);

        process->facts.parent_serial = parent && parent != process ? parent->facts.serial : 0;
    }
}

static void take_notice(void *context, const struct notice *notice)
{
    struct thread_table *thread_table = context;

    if (notice->type == NOTICE_CGROUP) {
        cgroup_tree_learn(&thread_table->scope.cgroups, notice);
        if (thread_table->scope.filter.cgroup_paths.count)
            VECTOR_PUSH(&thread_table->new_cgroups, notice->cgroup_id);
    } else if (notice->type == NOTICE_WRAP) {
        struct tracked_thread *thread =
            thread_table_find_thread(thread_table, notice->slot, notice->generation);

        if (thread)
            tracked_note_wrap(thread, notice->wrapped);
    } else if (notice->type != NOTICE_DEATHS) {
        VECTOR_PUSH(&thread_table->notices, *notice);
    }
}

static bool has_path(const void *chosen, const void *path)
{
    return text_equal(((const struct filter_cgroup *)chosen)->path, path);
}

// Watches a group that was made anew at a path that the filter names. No time is lost, since the
// kernel keeps that for unwatched threads too, but counters and stacks only begin now.
static void watch_remade_cgroups(struct thread_table *thread_table)
{
    struct tracked_filter *filter = &thread_table->scope.filter;

    VECTOR_FOR_EACH (id, &thread_table->new_cgroups) {
        const struct text *path = cgroup_tree_path(&thread_table->scope.cgroups, *id);
        struct filter_cgroup *chosen =
            table_find(&filter->cgroup_paths, text_hash(path), has_path, path);

        if (!chosen || table_get(&filter->cgroups, *id))
            continue;
        thread_table->records->ops->replace_cgroup(thread_table->records, chosen->id, *id);
        table_add(&filter->cgroups, *id, chosen);
        chosen->id = *id;
    }
    thread_table->new_cgroups.count = 0;
}

static void note_move(struct thread_table *thread_table, struct tracked_thread *thread,
                      const struct notice *notice)
{
    if (!thread || thread->exited || thread->enrolled_ns > notice->time_ns)
        return;
    VECTOR_PUSH(&thread->moves, (struct tracked_move){notice->time_ns, notice->cgroup_id});
    activate(thread_table, thread);
}

static void apply_checkpoint(struct thread_table *thread_table, struct tracked_thread *thread,
                             const struct notice *notice)
{
    const struct checkpoint_notice *checkpoint = &notice->checkpoint;

    if (!thread || thread->exited)
        return;
    activate(thread_table, thread);
    tracked_apply_moves(&thread_table->scope, thread, &checkpoint->state, checkpoint->counts,
                        notice->time_ns);
    if (thread->cgroup_id != notice->cgroup_id || notice->type == NOTICE_LAUNCH)
        tracked_advance(&thread_table->scope, thread, &checkpoint->state, checkpoint->counts,
                        notice->time_ns);
    // Until its exec, the command was a copy of perftop.
    if (notice->type == NOTICE_LAUNCH)
        thread->segments.count = 0;
    thread->cgroup_id = thread->recorded_cgroup_id = notice->cgroup_id;
}

static void apply_notices(struct thread_table *thread_table, uint64_t until_ns)
{
    size_t kept = 0;

    VECTOR_FOR_EACH (notice, &thread_table->notices) {
        struct tracked_thread *thread =
            thread_table_find_thread(thread_table, notice->slot, notice->generation);

        if (notice->time_ns > until_ns) {
            thread_table->notices.items[kept++] = *notice;
        } else if (notice->type == NOTICE_CHECKPOINT || notice->type == NOTICE_LAUNCH) {
            apply_checkpoint(thread_table, thread, notice);
        } else if (notice->type == NOTICE_OOM) {
            exits_note_oom(thread, &notice->oom);
        } else if (!notice->move.process_key) {
            note_move(thread_table, thread, notice);
        } else {
            const struct tracked_process *process =
                table_get(&thread_table->processes_by_key, notice->move.process_key);

            for (size_t i = 0; process && i < process->threads.count; i++)
                note_move(thread_table, process->threads.items[i], notice);
        }
    }
    thread_table->notices.count = kept;
    if (!kept)
        VECTOR_FREE(&thread_table->notices);
}

// Whether it was watched for part of this interval, or the locks still point to it.
static bool is_reported(const struct tracked_thread *thread)
{
    return thread->segments.count || thread->lock_wait.lock;
}

static void retire(struct thread_table *thread_table, struct tracked_thread *thread)
{
    thread->exited = true;
    thread->process->living_threads--;
    thread_table->thread_count--;
    thread_table->watched_exits += is_reported(thread);
    thread_table->by_slot.items[thread->slot] = NULL;
    table_add(&thread_table->exited_threads, record_key(thread->slot, thread->generation), thread);
    thread_table->records->ops->free_slot(thread_table->records, thread->slot);
}

static void read_thread(struct thread_table *thread_table, struct tracked_thread *thread,
                        bool at_cut, uint64_t time_ns)
{
    // Before the reading, so that a change during it is seen as one next time.
    struct record_summary summary = summary_of(thread_table, thread->slot);
    struct thread_reading reading;

    thread->version = summary.version;
    thread->asleep = false;
    if (!thread_table->records->ops->read_thread(thread_table->records, thread->slot, at_cut,
                                                 &reading))
        return;

    bool dead = reading.state.phase == PHASE_DEAD && reading.state.since_ns <= time_ns;
    if (!at_cut && !dead)
        return;
    thread->state = reading.state;
    thread->marks = summary.marks;
    thread->asleep =
        reading.is_latest && reading.state.phase == PHASE_BLOCKED && !reading.state.woken_ns;
    identify(thread_table, thread, &reading.identity);
    tracked_apply_moves(&thread_table->scope, thread, &reading.state, reading.counts, time_ns);
    tracked_advance(&thread_table->scope, thread, &reading.state, reading.counts, time_ns);
    if (thread->lengths || !reading.is_latest || reading.state.longest_queued_ns)
        tracked_take_lengths(thread, thread_table->records);
    if (thread->attribution.routines) {
        struct routine_table routines;

        thread_table->records->ops->read_routines(thread_table->records, thread->slot, &routines);
        routines_read(thread->attribution.routines, &routines, time_ns);
    }
    if (dead) {
        retire(thread_table, thread);
        exits_note_death(thread, &reading.identity);
    }
}

static bool has_exited(const struct tracked_thread *thread)
{
    return thread->exited;
}

static bool is_unreported_exit(const struct tracked_thread *thread)
{
    return thread->exited && !is_reported(thread);
}

typedef bool thread_test(const struct tracked_thread *thread);

static void drop_threads(struct thread_table *thread_table, struct tracked_process *process,
                         thread_test *goes)
{
    size_t kept = 0;

    VECTOR_FOR_EACH (item, &process->threads) {
        struct tracked_thread *thread = *item;

        if (goes(thread)) {
            table_remove(&thread_table->exited_threads,
                         record_key(thread->slot, thread->generation), thread);
            thread_destroy(thread);
        } else {
            process->threads.items[kept++] = thread;
        }
    }
    process->threads.count = kept;
}

// `goes` holds only for threads that have exited. A process goes with the last of its threads.
static void drop_exited(struct thread_table *thread_table, thread_test *goes)
{
    size_t kept = 0;

    VECTOR_FOR_EACH (thread, &thread_table->active)
        if (!goes(*thread))
            thread_table->active.items[kept++] = *thread;
    thread_table->active.count = kept;

    kept = 0;
    VECTOR_FOR_EACH (item, &thread_table->processes) {
        struct tracked_process *process = *item;

        if (process->living_threads < process->threads.count)
            drop_threads(thread_table, process, goes);
        if (process->threads.count) {
            thread_table->processes.items[kept++] = process;
        } else {
            table_remove(&thread_table->processes_by_key, process->key, process);
            process_destroy(process);
        }
    }
    thread_table->processes.count = kept;
}

static void update(struct thread_table *thread_table, bool at_cut, uint64_t time_ns)
{
    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    size_t read = 0;
    size_t excluded = 0;

    scan(thread_table, at_cut);
    thread_table->records->ops->drain_notices(thread_table->records, take_notice, thread_table);
    watch_remade_cgroups(thread_table);
    apply_notices(thread_table, time_ns);
    VECTOR_FOR_EACH (item, &thread_table->active) {
        struct tracked_thread *thread = *item;

        if (thread->exited || (!at_cut && !summary_of(thread_table, thread->slot).is_dead))
            continue;
        read_thread(thread_table, thread, at_cut, time_ns);
        read++;
        excluded += !thread->watched;
    }
    thread_table->records->ops->release_slots(thread_table->records);
    if (thread_table->exited_threads.count - thread_table->watched_exits >= MAX_UNWATCHED_EXITS)
        drop_exited(thread_table, is_unreported_exit);
    if (excluded)
        thread_table->excluded_cpu_ns +=
            (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * excluded / read;
}

void thread_table_update(struct thread_table *thread_table, uint64_t cut_ns)
{
    update(thread_table, true, cut_ns);
}

void thread_table_reap(struct thread_table *thread_table, uint64_t now_ns)
{
    update(thread_table, false, now_ns);
}

// A waker or preemptor that is no longer in the table gets a made-up serial, which no thread has.
static void meet_peer(const struct thread_table *thread_table, struct resolved_peer *other,
                      uint64_t woken_ns)
{
    struct tracked_thread *thread =
        thread_table_find_thread(thread_table, other->slot, other->generation);

    other->peer.serial =
        thread ? thread->serial : UINT64_C(1) << 62 | record_key(other->slot, other->generation);
    if (thread && other->peer.role == PEER_WAKER)
        routines_note_sighting(thread->attribution.routines,
                               (struct routine_sighting){other->last_wait, woken_ns});
}

void thread_table_add_resolved(struct thread_table *thread_table, struct tracked_thread *thread,
                               struct resolved_wait *resolved, uint64_t cut_ns)
{
    // A stack that had to wait for its symbols can bring a command line from before an exec.
    if (resolved->command_line && resolved->captured_ns >= thread->process->command_line_ns) {
        text_assign(&thread->process->facts.command_line, resolved->command_line);
        thread->process->command_line_ns = resolved->captured_ns;
    }
    if (resolved->thread_name)
        text_assign(&thread->name, resolved->thread_name);
    if (resolved->type == RESOLVED_COMMAND) {
        resolved_wait_deinit(resolved);
        return;
    }
    FOR_EACH (other, resolved->peers, resolved->peer_count)
        if (!other->is_interrupt)
            meet_peer(thread_table, other, resolved->wait.span.woken_ns);
    attribution_add(&thread->attribution, resolved);
    thread_table_touch(thread_table, thread, cut_ns);
}

void thread_table_touch(struct thread_table *thread_table, struct tracked_thread *thread,
                        uint64_t cut_ns)
{
    if (!thread->active) {
        activate(thread_table, thread);
        tracked_advance(&thread_table->scope, thread, &thread->state, NULL, cut_ns);
    }
}

static void sweep(struct thread_table *thread_table)
{
    if (thread_table->names.texts.count > MAX(2 * thread_table->thread_count, MIN_NAMES_TO_SWEEP))
        text_pool_sweep(&thread_table->names);
    if (!cgroup_tree_wants_sweep(&thread_table->scope.cgroups))
        return;
    cgroup_tree_begin_round(&thread_table->scope.cgroups);
    VECTOR_FOR_EACH (thread, &thread_table->by_slot)
        if (*thread)
            cgroup_tree_use(&thread_table->scope.cgroups, (*thread)->cgroup_id);
    cgroup_tree_sweep(&thread_table->scope.cgroups, thread_table->records);
}

void thread_table_end_interval(struct thread_table *thread_table, uint64_t cut_ns)
{
    struct table outdated = {0};

    VECTOR_FOR_EACH (thread, &thread_table->active) {
        attribution_tidy(&(*thread)->attribution, &(*thread)->state, cut_ns);
        routines_list_outdated((*thread)->attribution.routines, &outdated);
    }
    VECTOR_FOR_EACH (item, &thread_table->active) {
        struct tracked_thread *thread = *item;

        // The slot of one that has exited may be another's by now.
        if (!thread->exited)
            routines_end_interval(thread->attribution.routines, thread_table->records, thread->slot,
                                  &outdated, cut_ns);
        VECTOR_FREE(&thread->segments);
        free(thread->latency);
        thread->latency = NULL;
        thread->busy_ns = 0;
        thread->active = false;
        thread->explained = attribution_knows_open_wait(&thread->attribution, &thread->state);
        thread->asleep &= !thread->attribution.resolved_waits.count;
    }
    table_deinit(&outdated);
    thread_table->active.count = 0;
    if (thread_table->exited_threads.count)
        drop_exited(thread_table, has_exited);
    table_deinit(&thread_table->exited_threads);
    thread_table->watched_exits = 0;
    thread_table->scope.interval_start_ns = cut_ns;
    sweep(thread_table);
}

void thread_table_rewatch(struct thread_table *thread_table)
{
    VECTOR_FOR_EACH (thread, &thread_table->by_slot) {
        if (!*thread)
            continue;
        (*thread)->marks = summary_of(thread_table, (*thread)->slot).marks;
        activate(thread_table, *thread);
    }
}
