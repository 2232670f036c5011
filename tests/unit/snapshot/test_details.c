// SPDX-License-Identifier: GPL-2.0-or-later
// What no format prints yet must come back from a snapshot too: frames' details, and kept waits.
#include "tests/unit/unit.h"

#include "analysis/selection.h"
#include "base/clock.h"
#include "snapshot/history.h"
#include "tests/unit/fake.h"

struct bench {
    struct fake *fake;
    struct frame_pool frames;
    struct stack_pool stacks;
};

// Its outer frame has every detail, and its inner one only a name.
static const struct stack *call_at(struct bench *bench, uint64_t offset)
{
    const struct frame *frames[] = {
        frame_intern(&bench->frames, (struct frame){.name = fake_text(bench->fake, "serve"),
                                                    .module = fake_text(bench->fake, "/bin/shop"),
                                                    .build_id = fake_text(bench->fake, "0a1b"),
                                                    .offset = offset,
                                                    .file = fake_text(bench->fake, "shop.c"),
                                                    .line = 12,
                                                    .language = LANGUAGE_GO,
                                                    .inlined = true}),
        frame_named("read"),
    };

    return stack_intern(&bench->stacks, &(struct stack_parts){frames, .user_count = 2});
}

// Thread 11 waits at two calls in one function, and thread 21 sleeps. Each has a kept wait.
static const struct interval *stage(struct bench *bench)
{
    struct interval *interval = fake_begin(bench->fake, NS_PER_S);
    struct kept_wait *kept = ARENA_NEW(&interval->arena, struct kept_wait, 2);

    fake_process(bench->fake, 10, "shop");
    kept[0].thread_serial = fake_thread(bench->fake, 11, "worker")->serial;
    fake_wait(bench->fake, REASON_PIPE, call_at(bench, 0x1040), 300 * NS_PER_MS);
    fake_wait(bench->fake, REASON_PIPE, call_at(bench, 0x1080), 200 * NS_PER_MS);
    fake_process(bench->fake, 20, "cron");
    kept[1].thread_serial = fake_thread(bench->fake, 21, "cron")->serial;
    fake_wait(bench->fake, REASON_SLEEP, NULL, NS_PER_S);

    kept[0].start_ns = 5;
    kept[0].woken_ns = 300;
    kept[0].end_ns = 310;
    kept[0].cause = (struct cause){call_at(bench, 0x1040), fake_text(bench->fake, "pipe:[7]"),
                                   .reason = REASON_PIPE, .detail = DETAIL_POOL,
                                   .limit = fake_text(bench->fake, "memory.max 24M\t/shop")};
    cause_set_verdict(&kept[0].cause, VERDICT_UNSURE);
    kept[0].other =
        (struct peer){99, 30, 31, fake_text(bench->fake, "cat"), .stack = call_at(bench, 0x2000)};
    kept[1].end_ns = 900;
    kept[1].cause = (struct cause){.kind = KIND_QUEUED, .reason = REASON_WAKEUP};
    interval->kept_waits = kept;
    interval->kept_wait_count = 2;
    return fake_end(bench->fake);
}

static void assert_kept_equal(const struct kept_wait *got, const struct kept_wait *wanted)
{
    assert_int_equal(got->thread_serial, wanted->thread_serial);
    assert_int_equal(got->start_ns, wanted->start_ns);
    assert_int_equal(got->woken_ns, wanted->woken_ns);
    assert_int_equal(got->end_ns, wanted->end_ns);
    assert_true(cause_equal(&got->cause, &wanted->cause));
    assert_true(stack_identical(got->cause.stack, wanted->cause.stack));
    assert_true(peer_equal(&got->other, &wanted->other));
    assert_int_equal(got->other.tid, wanted->other.tid);
    assert_int_equal(got->other.pid, wanted->other.pid);
}

static void frames_and_kept_waits_come_back_whole(void **state)
{
    struct bench *bench = *state;
    struct history *history = history_create(fake_session(bench->fake), HISTORY_DEFAULT_BYTES);
    struct source *source = history_source(history);
    const struct interval *wanted = stage(bench);
    const struct interval *got;

    assert_int_equal(history_append(history, wanted, NULL), 0);
    assert_int_equal(source->ops->load(source, 0, &got, NULL), 0);

    const struct wait *waits = got->processes[0].threads[0].waits;
    assert_true(stack_identical(waits[0].cause.stack, call_at(bench, 0x1040)));
    assert_true(stack_identical(waits[1].cause.stack, call_at(bench, 0x1080)));
    assert_false(stack_identical(waits[0].cause.stack, waits[1].cause.stack));
    assert_int_equal(got->kept_wait_count, 2);
    assert_kept_equal(&got->kept_waits[0], &wanted->kept_waits[0]);
    assert_kept_equal(&got->kept_waits[1], &wanted->kept_waits[1]);
    interval_unref(got);

    assert_int_equal(source->ops->total(source, source->ops->range(source), &got, NULL), 0);
    waits = got->processes[0].threads[0].waits;
    assert_int_equal(got->processes[0].threads[0].wait_count, 2);
    assert_true(cause_equal(&waits[0].cause, &waits[1].cause));
    assert_false(stack_identical(waits[0].cause.stack, waits[1].cause.stack));
    assert_int_equal(waits[0].ns + waits[1].ns, 500 * NS_PER_MS);
    interval_unref(got);
    interval_unref(wanted);
    history_destroy(history);
}

static void a_filter_takes_the_kept_waits_of_its_threads(void **state)
{
    const struct interval *all = stage(*state);
    struct selection *selection;
    struct filter filter = {0};

    VECTOR_PUSH(&filter.pids, 20);
    assert_int_equal(selection_create(&filter, all, &selection, NULL), 0);

    const struct interval *part = selection_apply(selection, all);
    assert_int_equal(part->kept_wait_count, 1);
    assert_kept_equal(&part->kept_waits[0], &all->kept_waits[1]);
    interval_unref(part);
    interval_unref(all);
    selection_destroy(selection);
    filter_deinit(&filter);
}

static int set_up(void **state)
{
    struct bench *bench = NEW(struct bench);

    bench->fake = fake_create("");
    *state = bench;
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;

    stack_pool_deinit(&bench->stacks);
    frame_pool_deinit(&bench->frames);
    fake_destroy(bench->fake);
    free(bench);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(frames_and_kept_waits_come_back_whole, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_filter_takes_the_kept_waits_of_its_threads, set_up,
                                        tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
