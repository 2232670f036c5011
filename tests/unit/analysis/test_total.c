// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>
#include <string.h>

#include "analysis/totals/thread_total.h"
#include "analysis/totals/total.h"
#include "base/mem.h"
#include "tests/unit/fake.h"
#include "tests/unit/unit.h"

struct bench {
    struct fake *fake;
    struct total *total;
    const struct interval *sum;
};

static int set_up(void **state)
{
    struct bench *bench = NEW(struct bench);

    *bench = (struct bench){fake_create("page-faults"), total_create(), NULL};
    *state = bench;
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;

    interval_unref(bench->sum);
    total_destroy(bench->total);
    fake_destroy(bench->fake);
    free(bench);
    return 0;
}

static struct interval *begin_thread(struct fake *fake, const char *comm)
{
    struct interval *interval = fake_begin(fake, 100);

    fake_process(fake, 10, comm);
    fake_thread(fake, 10, comm);
    return interval;
}

// Returns the first thread of the total so far.
static const struct thread *end(struct bench *bench)
{
    const struct interval *interval = fake_end(bench->fake);

    total_add(bench->total, interval);
    interval_unref(interval);
    interval_unref(bench->sum);
    bench->sum = total_interval(bench->total);
    return bench->sum->processes->threads;
}

static void amounts_add_up_and_names_are_the_latest(void **state)
{
    struct bench *bench = *state;
    struct fake *fake = bench->fake;

    assert_null(total_interval(bench->total));
    for (int i = 0; i < 3; i++) {
        struct interval *interval = begin_thread(fake, i < 2 ? "sh" : "cc1");

        interval->lost.stacks = 2;
        interval->self_ns = 5;
        interval->hooks_ns = i == 1 ? UNKNOWN : 5;
        fake_note(fake, "no PMU");
        fake_run(fake, 10);
        fake_usage(fake)->counts[0].raw = 7;
        fake_open_wait(fake, REASON_DISK, NULL, 30);
        fake_wait(fake, REASON_PREEMPTED, NULL, 60);
        fake_peer(fake, PEER_PREEMPTOR, 77, 77, i ? "tar" : "sh", 60);
        end(bench);
    }

    const struct thread *thread = bench->sum->processes->threads;
    assert_int_equal(bench->sum->elapsed_ns, 300);
    assert_int_equal(bench->sum->lost.stacks, 6);
    assert_int_equal(bench->sum->self_ns, 15);
    assert_int_equal(bench->sum->hooks_ns, UNKNOWN);
    assert_int_equal(bench->sum->note_count, 1);
    assert_int_equal(bench->sum->cpus[0].usage->run_ns, 30);
    assert_string_equal(bench->sum->processes->comm->chars, "cc1");
    assert_string_equal(thread->comm->chars, "cc1");
    assert_int_equal(thread->usage->run_ns, 30);
    assert_int_equal(thread->usage->counts[0].raw, 21);
    assert_int_equal(thread->wait_count, 2);
    assert_int_equal(thread->waits[0].ns, 180);
    assert_int_equal(thread->waits[1].ns, 90);
    assert_int_equal(thread->open_wait, 2);
    assert_int_equal(thread->stay_count, 0);
    assert_int_equal(thread->peer_count, 1);
    assert_int_equal(thread->peers->ns, 180);
    assert_string_equal(thread->peers->comm->chars, "tar");
}

static void a_late_stack_takes_over_its_time_in_each_cgroup(void **state)
{
    struct bench *bench = *state;
    struct fake *fake = bench->fake;
    const struct stack *stack = fake_stack(fake, "main;sleep", "schedule");

    for (int i = 0; i < 3; i++) {
        begin_thread(fake, "p");
        fake_open_wait(fake, REASON_UNKNOWN, NULL, 100);
        end(bench);
    }
    begin_thread(fake, "p");
    fake_cgroup(fake, 2, FAKE_ROOT_CGROUP, "/shop");
    fake_move(fake, 2);
    fake_open_wait(fake, REASON_SLEEP, stack, 100)->earlier_ns = 5000;

    const struct thread *thread = end(bench);
    assert_int_equal(thread->usage->blocked_ns, 400);
    assert_int_equal(thread->wait_count, 2);
    assert_int_equal(thread->stay_count, 2);
    for (unsigned i = 0; i < 2; i++) {
        assert_ptr_equal(thread->waits[i].cause.stack, stack);
        assert_int_equal(thread->waits[i].cause.cgroup_id, 1 + i);
        assert_int_equal(thread->waits[i].ns, i ? 100 : 300);
        assert_int_equal(thread->waits[i].earlier_ns, 0);
        assert_int_equal(thread->stays[i].usage.blocked_ns, i ? 100 : 300);
    }
}

static void exited_threads_fold_and_keep_their_time(void **state)
{
    struct bench *bench = *state;
    struct fake *fake = bench->fake;
    pid_t pid = 100;

    begin_thread(fake, "make");
    for (pid_t tid = 11; tid < 16; tid++) {
        fake_thread(fake, tid, "job")->exited = true;
        fake_run(fake, 1);
    }
    for (; pid < 100 + TOTAL_MAX_EXITED + 40; pid++) {
        fake_process(fake, pid, "cc1")->exited = true;
        fake_thread(fake, pid, "cc1")->exited = true;
        fake_run(fake, 3);
    }
    end(bench);

    const struct process *make = &bench->sum->processes[0], *folded = &bench->sum->processes[1];
    assert_int_equal(bench->sum->process_count, 2 + TOTAL_MAX_EXITED);
    assert_int_equal(make->thread_count, 2);
    assert_int_equal(make->threads[1].tid, 0);
    assert_int_equal(make->threads[1].usage->run_ns, 5);
    assert_int_equal(folded->pid, 0);
    assert_int_equal(folded->folded_count, 40);
    assert_int_equal(folded->threads->usage->run_ns, 120);
    assert_non_null(strstr(bench->sum->notes[0]->chars, "folded"));
}

static void assert_sums(const struct thread *thread, uint64_t waited_ns, uint64_t woken_ns)
{
    FOR_EACH (wait, thread->waits, thread->wait_count)
        waited_ns -= wait->ns;
    FOR_EACH (peer, thread->peers, thread->peer_count)
        woken_ns -= peer->ns;
    assert_int_equal(waited_ns, 0);
    assert_int_equal(woken_ns, 0);
}

static void endless_objects_fold_but_keep_their_stack_and_the_longest(void **state)
{
    struct bench *bench = *state;
    struct fake *fake = bench->fake;
    const struct stack *stack = fake_stack(fake, "main;serve", "");
    const pid_t count = THREAD_TOTAL_MAX_DETAILS;

    begin_thread(fake, "p");
    for (pid_t i = 1; i <= count; i++) {
        char name[16];

        snprintf(name, sizeof(name), "%d", i);
        fake_wait(fake, REASON_LOCK, stack, 1)->cause.object = fake_text(fake, name);
        fake_peer(fake, PEER_WAKER, i, i, "w", 1);
    }
    fake_wait(fake, REASON_LOCK, stack, 5)->cause.object = fake_text(fake, "last");
    fake_peer(fake, PEER_WAKER, count + 1, count + 1, "late", 5);

    const struct thread *thread = end(bench);
    assert_int_equal(thread->wait_count, 2);
    assert_int_equal(thread->waits[0].ns, count);
    assert_ptr_equal(thread->waits[0].cause.stack, stack);
    assert_null(thread->waits[0].cause.object);
    assert_string_equal(thread->waits[1].cause.object->chars, "last");
    assert_int_equal(thread->peer_count, 2);
    assert_string_equal(thread->peers[0].comm->chars, "[others]");
    assert_string_equal(thread->peers[1].comm->chars, "late");
    assert_sums(thread, count + 5, count + 5);
    assert_int_equal(bench->sum->note_count, 1);
}

static void only_the_open_wait_has_a_holder(void **state)
{
    static const pid_t holders[] = {21, 21, 22, 0, 23};
    struct bench *bench = *state;
    struct fake *fake = bench->fake;
    const struct stack *stack = fake_stack(fake, "main;serve", "");
    const struct thread *thread;

    for (size_t i = 0; i < ARRAY_LEN(holders); i++) {
        begin_thread(fake, "p");
        fake_open_wait(fake, REASON_LOCK, stack, 100)->cause.holder = holders[i];
        thread = end(bench);
        assert_int_equal(thread->wait_count, 1);
        assert_int_equal(thread->waits->ns, 100 * (i + 1));
        assert_int_equal(thread->waits->cause.holder, holders[i]);
    }
    begin_thread(fake, "p");
    fake_run(fake, 100);
    thread = end(bench);
    assert_int_equal(thread->wait_count, 1);
    assert_int_equal(thread->waits->cause.holder, 0);
}

// Enough of them to be indexed, and to move several times.
static void recurring_peers_add_up(void **state)
{
    struct bench *bench = *state;

    for (pid_t count = 50; count <= 300; count += 50) {
        begin_thread(bench->fake, "p");
        for (pid_t i = 1; i <= count; i++)
            fake_peer(bench->fake, PEER_WAKER, i, i, "w", 1);

        const struct thread *thread = end(bench);
        assert_int_equal(thread->peer_count, count);
        FOR_EACH (peer, thread->peers, thread->peer_count)
            assert_int_equal(peer->ns, (count - peer->tid) / 50 + 1);
    }
}

static void the_median_splits_any_lengths(void **state)
{
    uint64_t seed = 7;

    (void)state;
    for (unsigned round = 0; round < 500; round++) {
        uint64_t ns = 1 + (random_below(&seed, UINT64_MAX) >> round % 64);
        struct peer peer = {.serial = 1, .ns = ns};
        struct thread thread = {.usage = &(struct usage){0}, .peers = &peer, .peer_count = 1};
        struct length_counts lengths = {0};
        struct thread_total sums = {0};

        thread_total_add(&sums, &thread);
        thread_total_count_details(&sums, &lengths);
        assert_true(length_counts_median_ns(&lengths) >= ns);
        assert_true(length_counts_median_ns(&lengths) - ns <= ns / 64);
        thread_total_deinit(&sums);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(amounts_add_up_and_names_are_the_latest),
        TEST(a_late_stack_takes_over_its_time_in_each_cgroup),
        TEST(exited_threads_fold_and_keep_their_time),
        TEST(endless_objects_fold_but_keep_their_stack_and_the_longest),
        TEST(only_the_open_wait_has_a_holder),
        TEST(recurring_peers_add_up),
        cmocka_unit_test(the_median_splits_any_lengths),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
