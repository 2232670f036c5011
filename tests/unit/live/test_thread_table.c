// SPDX-License-Identifier: GPL-2.0-or-later
// The thread table against scripted records.

#include "tests/unit/unit.h"

#include <string.h>

#include "tests/unit/live/fake_run.h"

#define MAX_THREADS 40
#define MAX_TIDS 4096

struct script {
    struct fake_run *run;
    uint64_t seed;
    pid_t last_tid;
    uint64_t true_ns[MAX_TIDS][FAKE_CGROUPS][KIND_COUNT]; // of this interval
};

// A record's truth goes with it when it is freed, so it is collected before that can happen.
static void collect_truth(struct script *script)
{
    struct fake_records *fake = &script->run->records;

    FOR_EACH (record, fake->slots, fake->slot_count)
        if (record->summary.is_used)
            memcpy(script->true_ns[record->identity.tid], record->true_ns, sizeof(record->true_ns));
}

static void play_event(struct script *script)
{
    struct fake_records *fake = &script->run->records;
    uint32_t slot = random_below(&script->seed, MAX_THREADS);
    const struct fake_record *record = &fake->slots[slot];
    unsigned draw = random_below(&script->seed, 20);

    fake_records_pass(fake, 1 + random_below(&script->seed, 1000));
    if (!record->summary.is_used) {
        pid_t tid = ++script->last_tid;

        assert_true(tid < MAX_TIDS);
        fake_records_fork(fake, 0, draw % 2 ? tid : 1, tid);
    } else if (record->summary.is_dead) {
        return;
    } else if (draw < 2) {
        fake_records_move(fake, slot, FAKE_ROOT + random_below(&script->seed, FAKE_CGROUPS - 1));
    } else if (record->state.phase == PHASE_RUNNING) {
        fake_records_switch(fake, slot,
                            slot && draw < 5 ? PHASE_DEAD
                            : draw < 10      ? PHASE_QUEUED
                                             : PHASE_BLOCKED);
    } else if (record->state.phase == PHASE_QUEUED || record->state.woken_ns) {
        fake_records_switch(fake, slot, PHASE_RUNNING);
    } else if (draw < 10) {
        fake_records_wake(fake, slot);
    }
}

// Takes the reported time off the truth.
static void subtract(uint64_t *true_ns, const struct usage *usage)
{
    true_ns[KIND_RUN] -= usage->run_ns;
    true_ns[KIND_QUEUED] -= usage->queued_ns;
    true_ns[KIND_BLOCKED] -= usage->blocked_ns;
}

static void check_against_truth(struct script *script, const struct interval *interval)
{
    FOR_EACH (process, interval->processes, interval->process_count) {
        FOR_EACH (thread, process->threads, process->thread_count) {
            uint64_t waits_ns = 0;

            if (!thread->stay_count)
                subtract(script->true_ns[thread->tid][thread->cgroup_id], thread->usage);
            FOR_EACH (stay, thread->stays, thread->stay_count)
                subtract(script->true_ns[thread->tid][stay->cgroup_id], &stay->usage);
            FOR_EACH (wait, thread->waits, thread->wait_count)
                waits_ns += wait->ns;
            assert_int_equal(waits_ns, thread->usage->blocked_ns + thread->usage->queued_ns);
        }
    }
    for (pid_t tid = 1; tid <= script->last_tid; tid++)
        for (int cgroup = 0; cgroup < FAKE_CGROUPS; cgroup++)
            for (int kind = 0; kind < KIND_COUNT; kind++)
                assert_int_equal(script->true_ns[tid][cgroup][kind], 0);
}

static void each_threads_time_in_each_cgroup_is_the_scripts(void **state)
{
    struct fake_run *run = *state;
    struct script *script = NEW(struct script);

    script->run = run;
    script->seed = 14;
    script->last_tid = 1;
    fake_run_spawn(run, FAKE_NO_PARENT, 1, 1);
    for (int interval = 0; interval < 500; interval++) {
        for (uint64_t events = random_below(&script->seed, 200); events; events--) {
            play_event(script);
            if (random_below(&script->seed, 50))
                continue;
            collect_truth(script);
            thread_table_reap(&run->thread_table, run->records.now_ns);
        }
        fake_records_pass(&run->records, 1);
        collect_truth(script);
        fake_run_cut(run);
        // These belong to the next interval, though they are in the records when this one is read.
        for (uint64_t events = random_below(&script->seed, 20); events; events--)
            play_event(script);
        check_against_truth(script, fake_run_read(run));
    }
    assert_true(script->last_tid > 10 * MAX_THREADS);
    free(script);
}

static void a_reused_slot_and_pid_are_another_process(void **state)
{
    struct fake_run *run = *state;
    uint32_t slot = fake_run_spawn(run, FAKE_NO_PARENT, 7, 7);

    fake_records_pass(&run->records, 100);
    fake_records_switch(&run->records, slot, PHASE_DEAD);
    thread_table_reap(&run->thread_table, run->records.now_ns);
    assert_int_equal(fake_run_spawn(run, FAKE_NO_PARENT, 7, 7), slot);

    const struct process *processes = fake_run_refresh(run, 30)->processes;
    uint64_t serial = processes[1].serial;
    assert_int_equal(run->interval->process_count, 2);
    assert_int_not_equal(processes[0].serial, serial);
    assert_true(processes[0].exited && !processes[1].exited);
    assert_int_equal(processes[0].threads->usage->run_ns, 100);
    assert_int_equal(processes[1].threads->usage->run_ns, 30);
    assert_int_equal(fake_run_refresh(run, 30)->process_count, 1);
    assert_int_equal(run->interval->processes->serial, serial);
}

static void a_sleeping_thread_is_seen_to_be_renamed_moved_and_woken(void **state)
{
    struct fake_run *run = *state;
    uint32_t slot = fake_run_spawn(run, FAKE_NO_PARENT, 7, 7);

    fake_records_switch(&run->records, slot, PHASE_BLOCKED);
    fake_run_refresh(run, 100);
    fake_records_rename(&run->records, slot, "renamed");
    assert_string_equal(fake_run_refresh(run, 100)->processes->comm->chars, "renamed");

    fake_records_pass(&run->records, 40);
    fake_records_move(&run->records, slot, 2);
    const struct thread *thread = fake_run_refresh(run, 60)->processes->threads;
    assert_int_equal(thread->stay_count, 2);
    assert_int_equal(thread->stays[0].usage.blocked_ns, 40);
    assert_int_equal(thread->stays[1].usage.blocked_ns, 60);
    assert_string_equal(interval_find_cgroup(run->interval, thread->cgroup_id)->path->chars,
                        "/group2");

    fake_records_pass(&run->records, 70);
    fake_records_wake(&run->records, slot);
    thread = fake_run_refresh(run, 30)->processes->threads;
    assert_int_equal(thread->usage->queued_ns, 30);
    assert_int_equal(thread->state, 'R');
}

static void unwatched_exits_are_dropped_and_never_count_as_watched(void **state)
{
    struct fake_run *run = *state;
    uint32_t watched = fake_run_spawn(run, FAKE_NO_PARENT, 1, 1);
    uint32_t other = fake_run_spawn(run, FAKE_NO_PARENT, 2, 2);

    fake_run_refresh(run, 100);
    fake_run_watch_pid(run, 1, true);
    for (pid_t pid = 3; pid < 5003; pid++) {
        uint32_t slot = fake_run_spawn(run, pid % 1000 ? other : watched, pid, pid);

        fake_records_pass(&run->records, 10);
        fake_records_switch(&run->records, slot, PHASE_DEAD);
        thread_table_reap(&run->thread_table, run->records.now_ns);
        assert_int_equal(run->thread_table.watched_exits, pid / 1000);
        assert_true(run->thread_table.processes.count < 1100);
    }
    assert_int_equal(fake_run_refresh(run, 100)->process_count, 1 + 5);
    assert_int_equal(run->thread_table.processes.count, 2);
}

static void a_thread_that_got_its_record_late_gets_the_marks_that_it_missed(void **state)
{
    struct fake_run *run = *state;
    uint32_t watched = fake_run_spawn(run, FAKE_NO_PARENT, 1, 1);
    uint32_t other = fake_run_spawn(run, FAKE_NO_PARENT, 2, 2);

    fake_run_refresh(run, 100);
    for (int children = 0; children <= 1; children++) {
        pid_t first = 10 + 10 * children;

        fake_run_watch_pid(run, 1, children);
        uint32_t thread = fake_records_fork_late(&run->records, watched, 1, first);
        fake_records_fork_late(&run->records, watched, first + 1, first + 1);
        fake_records_fork_late(&run->records, other, first + 2, first + 2);
        fake_run_refresh(run, 100);
        assert_int_equal(run->records.slots[thread].summary.marks, MARK_PID);
        assert_non_null(fake_run_thread(run, first));
        assert_int_equal(fake_run_thread(run, first + 1) != NULL, children);
        assert_null(fake_run_thread(run, first + 2));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPTED_TEST(each_threads_time_in_each_cgroup_is_the_scripts),
        SCRIPTED_TEST(a_reused_slot_and_pid_are_another_process),
        SCRIPTED_TEST(a_sleeping_thread_is_seen_to_be_renamed_moved_and_woken),
        SCRIPTED_TEST(unwatched_exits_are_dropped_and_never_count_as_watched),
        SCRIPTED_TEST(a_thread_that_got_its_record_late_gets_the_marks_that_it_missed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
