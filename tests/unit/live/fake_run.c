// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/live/fake_run.h"

#include "tests/unit/unit.h"

#include "live/threads/assemble.h"

int fake_run_setup(void **state)
{
    struct fake_run *run = *state = NEW(struct fake_run);

    fake_records_init(&run->records);
    thread_table_init(&run->thread_table, &run->records.source, &run->events);
    run->session = session_create();
    fake_run_cut(run);
    run->start_ns = run->records.cut_ns;
    thread_table_update(&run->thread_table, run->start_ns);
    thread_table_end_interval(&run->thread_table, run->start_ns);
    return 0;
}

int fake_run_teardown(void **state)
{
    struct fake_run *run = *state;

    interval_unref(run->interval);
    session_unref(run->session);
    VECTOR_FREE(&run->resolved_waits);
    VECTOR_FREE(&run->flush.targets);
    users_deinit(&run->users);
    locks_deinit(&run->locks);
    live_filter_deinit(&run->filter);
    thread_table_deinit(&run->thread_table);
    fake_records_deinit(&run->records);
    free(run);
    return 0;
}

uint32_t fake_run_spawn(struct fake_run *run, uint32_t parent, pid_t pid, pid_t tid)
{
    uint32_t slot = fake_records_fork(&run->records, parent, pid, tid);

    fake_records_switch(&run->records, slot, PHASE_RUNNING);
    return slot;
}

void fake_run_watch_pid(struct fake_run *run, pid_t pid, bool children)
{
    struct filter filter = {.children = children};

    VECTOR_PUSH(&filter.pids, pid);
    live_filter_deinit(&run->filter);
    assert_int_equal(live_filter_resolve(&run->filter, &filter, &run->thread_table, NULL), 0);
    assert_int_equal(live_filter_apply(&run->filter, &run->thread_table, NULL), 0);
    filter_deinit(&filter);
}

struct resolved_wait *fake_run_resolve(struct fake_run *run, uint32_t slot, const char *function)
{
    const struct fake_record *record = &run->records.slots[slot];
    const struct frame *frame = frame_named(function);
    struct resolved_wait resolved = {{.span.start_ns = record->state.since_ns, .slot = slot},
                                     record->summary.generation,
                                     .type = RESOLVED_OPEN};

    resolved.causes[KIND_BLOCKED].stack =
        stack_create(&(struct stack_parts){.user = &frame, .user_count = 1});
    resolved.causes[KIND_QUEUED].stack = stack_ref(resolved.causes[KIND_BLOCKED].stack);
    VECTOR_PUSH(&run->resolved_waits, resolved);
    return &run->resolved_waits.items[run->resolved_waits.count - 1];
}

struct resolved_wait *fake_run_resume(struct fake_run *run, uint32_t slot, const char *function)
{
    struct resolved_wait *resolved = fake_run_resolve(run, slot, function);

    resolved->type = RESOLVED_ENDED;
    resolved->wait.span.woken_ns = run->records.slots[slot].state.woken_ns;
    resolved->wait.span.end_ns = run->records.now_ns;
    fake_records_switch(&run->records, slot, PHASE_RUNNING);
    return resolved;
}

void fake_run_cut(struct fake_run *run)
{
    uint64_t cut_ns;

    run->records.source.ops->cut(&run->records.source, &cut_ns, NULL);
}

const struct interval *fake_run_read(struct fake_run *run)
{
    struct thread_table *thread_table = &run->thread_table;
    struct interval *interval = interval_create(run->session);
    uint64_t cut_ns = run->records.cut_ns;

    interval->start_ns = thread_table->scope.interval_start_ns - run->start_ns;
    interval->elapsed_ns = cut_ns - thread_table->scope.interval_start_ns;
    thread_table_update(thread_table, cut_ns);
    run->flush.targets.count = 0;
    run->flush.interval_ns = interval->elapsed_ns;
    locks_review(&run->locks, thread_table, &run->flush, cut_ns);
    VECTOR_FOR_EACH (resolved, &run->resolved_waits) {
        struct tracked_thread *thread =
            thread_table_find_thread(thread_table, resolved->wait.slot, resolved->generation);

        assert_non_null(thread);
        locks_note(&run->locks, thread, resolved);
        thread_table_add_resolved(thread_table, thread, resolved, cut_ns);
    }
    run->resolved_waits.count = 0;
    locks_find_holders(&run->locks, thread_table, cut_ns);
    locks_find_deadlocks(&run->locks, interval);
    assemble_processes(
        &(struct assemble_input){thread_table, &run->users, cut_ns, run->start_ns, 0}, interval);
    interval_unref(run->interval);
    run->interval = interval_seal(interval);
    thread_table_end_interval(thread_table, cut_ns);
    return run->interval;
}

const struct interval *fake_run_refresh(struct fake_run *run, uint64_t ns)
{
    fake_records_pass(&run->records, ns);
    fake_run_cut(run);
    return fake_run_read(run);
}

const struct thread *fake_run_thread(const struct fake_run *run, pid_t tid)
{
    FOR_EACH (process, run->interval->processes, run->interval->process_count)
        FOR_EACH (thread, process->threads, process->thread_count)
            if (thread->tid == tid)
                return thread;
    return NULL;
}
