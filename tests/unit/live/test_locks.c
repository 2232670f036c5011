// SPDX-License-Identifier: GPL-2.0-or-later
// Holders and deadlocks among scripted threads. Thread N of the process has tid N + 1, in slot N.

#include "tests/unit/unit.h"

#include "tests/unit/live/fake_run.h"

#define LOCK_A 0x1000
#define LOCK_B 0x2000

static void spawn_threads(struct fake_run *run, pid_t count)
{
    for (pid_t tid = 1; tid <= count; tid++)
        fake_run_spawn(run, tid == 1 ? FAKE_NO_PARENT : 0, 1, tid);
    fake_records_pass(&run->records, 10);
}

static void block(struct fake_run *run, pid_t tid)
{
    fake_records_switch(&run->records, tid - 1, PHASE_BLOCKED);
}

// As the task iterator would, just after a cut.
static void read_owner(struct fake_run *run, pid_t waiter, uint64_t address, pid_t owner,
                       bool timed)
{
    struct resolved_wait *resolved = fake_run_resolve(run, waiter - 1, "lock");

    resolved->lock = (struct lock_reading){address, run->records.now_ns + 1, owner, .timed = timed};
    resolved->causes[KIND_BLOCKED].object = text_from(address == LOCK_A ? "a" : "b");
}

static pid_t holder_for(const struct fake_run *run, pid_t waiter)
{
    const struct thread *thread = fake_run_thread(run, waiter);

    return thread->waits[thread->open_wait - 1].cause.holder;
}

static bool asks_for(const struct fake_run *run, pid_t tid)
{
    VECTOR_FOR_EACH (wanted, &run->flush.targets)
        if (wanted->target.tid == tid)
            return true;
    return false;
}

// Threads 1 and 2 each wait for the other's lock, as seen at one refresh.
static void form_cycle(struct fake_run *run, bool timed)
{
    block(run, 1);
    block(run, 2);
    fake_records_pass(&run->records, 100);
    read_owner(run, 1, LOCK_A, 2, false);
    read_owner(run, 2, LOCK_B, 1, timed);
    assert_int_equal(fake_run_refresh(run, 0)->deadlock_count, 0);
    assert_int_equal(holder_for(run, 1), 2);
    assert_int_equal(holder_for(run, 2), 1);
}

static void a_holder_is_known_for_as_long_as_it_has_not_run(void **state)
{
    struct fake_run *run = *state;

    spawn_threads(run, 2);
    block(run, 1);
    block(run, 2);
    fake_records_pass(&run->records, 100);
    read_owner(run, 1, LOCK_A, 2, false);
    for (int i = 0; i < 3; i++) {
        fake_run_refresh(run, i ? 100 : 0);
        assert_int_equal(holder_for(run, 1), 2);
        assert_false(asks_for(run, 1));
    }
    fake_records_wake(&run->records, 1);
    fake_records_switch(&run->records, 1, PHASE_RUNNING);
    fake_records_pass(&run->records, 10);
    block(run, 2);
    fake_run_refresh(run, 100);
    assert_int_equal(holder_for(run, 1), 0);
    assert_true(asks_for(run, 1));
}

static void a_deadlock_is_confirmed_at_the_second_refresh_and_ends_with_a_wake_up(void **state)
{
    struct fake_run *run = *state;

    spawn_threads(run, 3);
    form_cycle(run, false);
    // A third thread queues behind the cycle, and is no part of it.
    block(run, 3);
    fake_records_pass(&run->records, 100);
    read_owner(run, 3, LOCK_A, 2, false);
    assert_int_equal(fake_run_refresh(run, 0)->deadlock_count, 1);
    assert_int_equal(holder_for(run, 3), 2);

    const struct deadlock *deadlock = run->interval->deadlocks;
    assert_int_equal(deadlock->length, 2);
    assert_int_equal(deadlock->tids[0], 1);
    assert_int_equal(deadlock->tids[1], 2);
    assert_string_equal(deadlock->locks[0]->chars, "a");
    assert_string_equal(deadlock->locks[1]->chars, "b");
    fake_records_wake(&run->records, 0);
    assert_int_equal(fake_run_refresh(run, 100)->deadlock_count, 0);
}

static void a_cycle_with_a_timed_wait_is_no_deadlock(void **state)
{
    struct fake_run *run = *state;

    spawn_threads(run, 2);
    form_cycle(run, true);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(fake_run_refresh(run, 100)->deadlock_count, 0);
        assert_int_equal(holder_for(run, 2), 1);
    }
}

static void an_owner_that_exits_leaves_no_holder_even_if_its_slot_and_tid_are_reused(void **state)
{
    struct fake_run *run = *state;

    spawn_threads(run, 2);
    block(run, 1);
    fake_records_pass(&run->records, 100);
    read_owner(run, 1, LOCK_A, 2, false);
    fake_run_refresh(run, 0);
    assert_int_equal(holder_for(run, 1), 2);
    // All this happens no later than the owner was read, so only its identity tells them apart.
    fake_records_pass(&run->records, 1);
    fake_records_switch(&run->records, 1, PHASE_DEAD);
    thread_table_reap(&run->thread_table, run->records.now_ns);
    assert_int_equal(fake_run_spawn(run, 0, 1, 2), 1);
    block(run, 2);
    fake_run_refresh(run, 100);
    assert_int_equal(holder_for(run, 1), 0);
    assert_true(asks_for(run, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPTED_TEST(a_holder_is_known_for_as_long_as_it_has_not_run),
        SCRIPTED_TEST(a_deadlock_is_confirmed_at_the_second_refresh_and_ends_with_a_wake_up),
        SCRIPTED_TEST(a_cycle_with_a_timed_wait_is_no_deadlock),
        SCRIPTED_TEST(an_owner_that_exits_leaves_no_holder_even_if_its_slot_and_tid_are_reused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
