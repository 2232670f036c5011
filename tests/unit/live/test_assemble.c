// SPDX-License-Identifier: GPL-2.0-or-later
// How resolved waits divide a scripted thread's time in the intervals that come out.

#include "tests/unit/unit.h"

#include <string.h>

#include "tests/unit/live/fake_run.h"

// Of the thread's waits of that kind, the one in `function`; with NULL, the one without a stack.
static const struct wait *wait_in(const struct thread *thread, enum time_kind kind,
                                  const char *function)
{
    FOR_EACH (wait, thread->waits, thread->wait_count) {
        const struct stack *stack = wait->cause.stack;

        if (wait->cause.kind == kind &&
            (stack && function ? !strcmp(stack->frames[0]->name->chars, function)
                               : !stack && !function))
            return wait;
    }
    return NULL;
}

static void sleep_and_wake(struct fake_run *run, uint32_t slot, uint64_t blocked_ns,
                           uint64_t queued_ns)
{
    fake_records_pass(&run->records, 1);
    fake_records_switch(&run->records, slot, PHASE_BLOCKED);
    fake_records_pass(&run->records, blocked_ns);
    fake_records_wake(&run->records, slot);
    fake_records_pass(&run->records, queued_ns);
}

static void an_ended_wait_gets_its_length_and_its_waker_and_a_lost_one_no_stack(void **state)
{
    struct fake_run *run = *state;
    uint32_t slot = fake_run_spawn(run, FAKE_NO_PARENT, 7, 7);
    uint32_t waker = fake_run_spawn(run, slot, 7, 8);

    sleep_and_wake(run, slot, 500, 20);
    struct resolved_wait *resolved = fake_run_resume(run, slot, "read");
    resolved->peers = NEW(struct resolved_peer);
    resolved->peers[resolved->peer_count++] = (struct resolved_peer){
        {.tid = 8, .comm = text_from("waker"), .role = PEER_WAKER}, waker, .share = 1};
    sleep_and_wake(run, slot, 300, 5);
    fake_records_switch(&run->records, slot, PHASE_RUNNING);

    const struct thread *thread = fake_run_refresh(run, 100)->processes->threads;
    assert_int_equal(wait_in(thread, KIND_BLOCKED, "read")->ns, 500);
    assert_int_equal(wait_in(thread, KIND_QUEUED, "read")->ns, 20);
    assert_int_equal(wait_in(thread, KIND_BLOCKED, NULL)->ns, 300);
    assert_int_equal(thread->peer_count, 1);
    assert_int_equal(thread->peers->serial, fake_run_thread(run, 8)->serial);
    assert_int_equal(thread->peers->ns, 500);
    assert_int_equal(thread->latency->blocked.longest_ns, 500);
    assert_int_equal(thread->latency->queued.buckets[0], 2);
    assert_null(fake_run_refresh(run, 100)->processes->threads->latency);
}

static void a_late_stack_claims_the_earlier_time_once_and_stays_with_the_wait(void **state)
{
    struct fake_run *run = *state;
    uint32_t slot = fake_run_spawn(run, FAKE_NO_PARENT, 7, 7);

    fake_records_pass(&run->records, 10);
    fake_records_switch(&run->records, slot, PHASE_BLOCKED);
    for (int i = 0; i < 2; i++)
        assert_int_equal(
            wait_in(fake_run_refresh(run, 100)->processes->threads, KIND_BLOCKED, NULL)->ns, 100);
    fake_run_resolve(run, slot, "poll");
    for (int i = 0; i < 3; i++) {
        const struct thread *thread = fake_run_refresh(run, 100)->processes->threads;
        const struct wait *wait = wait_in(thread, KIND_BLOCKED, "poll");

        assert_ptr_equal(wait, &thread->waits[thread->open_wait - 1]);
        assert_int_equal(wait->ns, 100);
        assert_int_equal(wait->earlier_ns, i ? 0 : 200);
        assert_int_equal(thread->open_since_ns, 10);
    }
    fake_records_pass(&run->records, 30);
    fake_records_wake(&run->records, slot);
    fake_run_resume(run, slot, "poll");

    const struct thread *thread = fake_run_refresh(run, 70)->processes->threads;
    assert_int_equal(thread->wait_count, 1);
    assert_int_equal(wait_in(thread, KIND_BLOCKED, "poll")->ns, 30);
    assert_int_equal(thread->waits->earlier_ns, 0);
    assert_int_equal(thread->open_wait, 0);
}

static void a_move_divides_a_wait_between_its_cgroups(void **state)
{
    struct fake_run *run = *state;
    uint32_t slot = fake_run_spawn(run, FAKE_NO_PARENT, 7, 7);

    fake_records_switch(&run->records, slot, PHASE_BLOCKED);
    fake_records_pass(&run->records, 40);
    fake_records_move(&run->records, slot, 3);
    fake_records_pass(&run->records, 25);
    fake_records_wake(&run->records, slot);
    fake_run_resume(run, slot, "read");

    const struct thread *thread = fake_run_refresh(run, 10)->processes->threads;
    assert_int_equal(thread->wait_count, 2);
    FOR_EACH (wait, thread->waits, thread->wait_count) {
        assert_non_null(wait->cause.stack);
        assert_int_equal(wait->ns, wait->cause.cgroup_id == 3 ? 25 : 40);
    }
}

static void an_interval_keeps_its_stalls_first_and_then_its_longest_waits(void **state)
{
    struct fake_run *run = *state;
    uint32_t slot = fake_run_spawn(run, FAKE_NO_PARENT, 7, 7);
    uint64_t stall_start_ns = run->records.now_ns + 1 - run->start_ns;

    sleep_and_wake(run, slot, 30, 2);
    struct resolved_wait *resolved = fake_run_resume(run, slot, "lock");
    resolved->peers = NEW(struct resolved_peer);
    resolved->peers[resolved->peer_count++] = (struct resolved_peer){
        {.tid = 8, .comm = text_from("holder"), .role = PEER_WAKER}, slot, .share = 1};
    for (uint64_t ns = 100; ns < 100 + 2 * (uint64_t)MAX_KEPT_WAITS; ns++) {
        sleep_and_wake(run, slot, ns, 1);
        fake_run_resume(run, slot, "sleep")->causes[KIND_BLOCKED].idle = true;
    }

    const struct interval *interval = fake_run_refresh(run, 100);
    const struct kept_wait *kept = interval->kept_waits;
    assert_int_equal(interval->kept_wait_count, MAX_KEPT_WAITS);
    assert_int_equal(kept->thread_serial, fake_run_thread(run, 7)->serial);
    assert_int_equal(kept->start_ns, stall_start_ns);
    assert_int_equal(kept->woken_ns, stall_start_ns + 30);
    assert_int_equal(kept->end_ns, stall_start_ns + 32);
    assert_int_equal(kept->other.tid, 8);
    for (size_t i = 1; i < MAX_KEPT_WAITS; i++)
        assert_int_equal(kept[i].woken_ns - kept[i].start_ns, 100 + MAX_KEPT_WAITS + i);
    assert_int_equal(fake_run_refresh(run, 100)->kept_wait_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPTED_TEST(an_ended_wait_gets_its_length_and_its_waker_and_a_lost_one_no_stack),
        SCRIPTED_TEST(a_late_stack_claims_the_earlier_time_once_and_stays_with_the_wait),
        SCRIPTED_TEST(a_move_divides_a_wait_between_its_cgroups),
        SCRIPTED_TEST(an_interval_keeps_its_stalls_first_and_then_its_longest_waits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
