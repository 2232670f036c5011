// SPDX-License-Identifier: GPL-2.0-or-later
// Which wait WHY names, among many.
#include "tests/unit/unit.h"

#include <stdio.h>

#include "base/clock.h"
#include "present/explain.h"
#include "tests/unit/fake.h"

#define MS NS_PER_MS
#define PID 100

struct bench {
    struct fake *fake;
    pid_t next_tid;
};

static int set_up(void **state)
{
    struct bench *bench = NEW(struct bench);

    *bench = (struct bench){fake_create(""), PID};
    fake_begin(bench->fake, NS_PER_S);
    fake_process(bench->fake, PID, "shop");
    *state = bench;
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;

    fake_destroy(bench->fake);
    free(bench);
    return 0;
}

// It polls for work in the time that `busy_ns` leaves.
static void add_thread(struct bench *bench, uint64_t busy_ns)
{
    fake_thread(bench->fake, bench->next_tid++, "worker");
    fake_wait(bench->fake, REASON_POLL, NULL, NS_PER_S - busy_ns)->cause.idle = true;
}

static struct cause *add_waiter(struct bench *bench, enum reason reason, const char *object,
                                uint64_t ns)
{
    add_thread(bench, ns);

    struct cause *cause = &fake_wait(bench->fake, reason, NULL, ns)->cause;

    cause->object = object ? fake_text(bench->fake, object) : NULL;
    return cause;
}

static void add_preempted(struct bench *bench, const char *by, uint64_t ns)
{
    add_waiter(bench, REASON_PREEMPTED, NULL, ns);
    fake_peer(bench->fake, PEER_PREEMPTOR, 7, 7, by, ns);
}

static void assert_why(struct bench *bench, const char *wanted)
{
    const struct interval *interval = fake_end(bench->fake);
    struct row_list rows = {0};

    rows_add_processes(&rows, interval, (struct scope){0});
    rows_explain(&rows, (struct scope){0}, 0, 1);
    assert_string_equal(rows.items[0].why, wanted);
    rows_deinit(&rows);
    interval_unref(interval);
}

// Each is under 1% of the span, and far shorter than the other two troubles.
static void a_hundred_locks_count_as_one_trouble(void **state)
{
    for (int i = 0; i < 100; i++) {
        char name[32];

        snprintf(name, sizeof(name), "bucket_%d", i);
        add_waiter(*state, REASON_LOCK, name, (i == 42 ? 9 : 8) * MS);
    }
    add_waiter(*state, REASON_WAKEUP, NULL, 300 * MS);
    add_waiter(*state, REASON_DISK, "/var/log", 400 * MS);
    assert_why(*state, "lock bucket_42 and 99 more");
}

static void a_lock_that_outweighs_the_rest_is_named_alone(void **state)
{
    add_waiter(*state, REASON_LOCK, "log_mutex", 100 * MS);
    add_waiter(*state, REASON_LOCK, "cache_mutex", 300 * MS);
    assert_why(*state, "lock cache_mutex");
}

static void a_lock_comes_before_the_longer_sleep_under_it(void **state)
{
    add_waiter(*state, REASON_SLEEP, NULL, 900 * MS)->detail = DETAIL_UNDER_LOCK;
    add_waiter(*state, REASON_LOCK, "cache_mutex", 300 * MS);
    assert_why(*state, "lock cache_mutex");
}

static void queueing_spread_thin_makes_no_headline(void **state)
{
    for (int i = 0; i < 27; i++)
        add_preempted(*state, "tar", 12 * MS / 27);
    assert_why(*state, "idle (poll)");
}

static void the_same_queueing_in_one_thread_does(void **state)
{
    for (int i = 0; i < 26; i++)
        add_thread(*state, 0);
    add_preempted(*state, "tar", 12 * MS);
    assert_why(*state, "preempted by tar");
}

static void queueing_that_makes_no_headline_hides_no_stall(void **state)
{
    add_thread(*state, 16 * MS);
    fake_wait(((struct bench *)*state)->fake, REASON_WAKEUP, NULL, 8 * MS);
    fake_wait(((struct bench *)*state)->fake, REASON_PREEMPTED, NULL, 8 * MS);
    add_waiter(*state, REASON_DISK, "/var/log", 15 * MS);
    assert_why(*state, "disk log");
}

static void perftops_own_noise_makes_no_headline(void **state)
{
    add_preempted(*state, "perftop-stacks", 30 * MS);
    assert_why(*state, "idle (poll)");
}

static void perftop_is_passed_over_for_a_lesser_neighbour(void **state)
{
    add_preempted(*state, "perftop-totals", 30 * MS);
    add_preempted(*state, "tar", 20 * MS);
    assert_why(*state, "preempted by tar");
}

static void perftop_is_named_when_it_is_the_trouble(void **state)
{
    add_preempted(*state, "perftop-stacks", 200 * MS);
    assert_why(*state, "preempted by perftop-stacks");
}

static void an_unsure_wait_is_not_called_idle(void **state)
{
    cause_set_verdict(add_waiter(*state, REASON_CONDITION, NULL, 100 * MS), VERDICT_UNSURE);
    assert_why(*state, "waiting (condition)");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_hundred_locks_count_as_one_trouble),
        TEST(a_lock_that_outweighs_the_rest_is_named_alone),
        TEST(a_lock_comes_before_the_longer_sleep_under_it),
        TEST(queueing_spread_thin_makes_no_headline),
        TEST(the_same_queueing_in_one_thread_does),
        TEST(queueing_that_makes_no_headline_hides_no_stall),
        TEST(perftops_own_noise_makes_no_headline),
        TEST(perftop_is_passed_over_for_a_lesser_neighbour),
        TEST(perftop_is_named_when_it_is_the_trouble),
        TEST(an_unsure_wait_is_not_called_idle),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
