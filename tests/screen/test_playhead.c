// SPDX-License-Identifier: GPL-2.0-or-later
// Which interval is on the screen after pausing, stepping, totalling and filtering.
#include "analysis/totals/total.h"
#include "tests/screen/shop.h"
#include "tests/unit/unit.h"
#include "ui/app/playhead.h"

struct reel {
    struct source source;
    struct fake *fake;
    const struct interval *intervals[8];
    struct source_range range;
    struct playhead playhead;
};

static struct source_range reel_range(const struct source *source)
{
    return ((const struct reel *)source)->range;
}

static int reel_load(struct source *source, uint64_t index, const struct interval **out,
                     struct error *error)
{
    struct reel *reel = (struct reel *)source;

    (void)error;
    assert_in_range(index, reel->range.first, reel->range.first + reel->range.count - 1);
    *out = interval_ref(reel->intervals[index]);
    return 0;
}

static int reel_total(struct source *source, struct source_range range, const struct interval **out,
                      struct error *error)
{
    struct total *total = total_create();

    for (uint64_t i = 0; i < range.count; i++) {
        reel_load(source, range.first + i, out, error);
        total_add(total, *out);
        interval_unref(*out);
    }
    *out = total_interval(total);
    total_destroy(total);
    return 0;
}

static int set_up(void **state)
{
    static const struct source_ops ops = {reel_range, reel_load, reel_total, NULL, NULL};
    struct reel *reel = NEW(struct reel);

    reel->source.ops = &ops;
    reel->fake = fake_create(SHOP_EVENTS);
    playhead_init_live(&reel->playhead, &reel->source, NS_PER_S);
    *state = reel;
    return 0;
}

static int tear_down(void **state)
{
    struct reel *reel = *state;

    playhead_deinit(&reel->playhead);
    FOR_EACH (interval, reel->intervals, ARRAY_LEN(reel->intervals))
        interval_unref(*interval);
    fake_destroy(reel->fake);
    free(reel);
    return 0;
}

static void arrive(struct reel *reel, int count, const char *filter)
{
    for (; count; count--) {
        const struct interval **slot = &reel->intervals[reel->range.first + reel->range.count++];

        shop_begin(reel->fake, 200)->filter = filter ? fake_text(reel->fake, filter) : NULL;
        *slot = fake_end(reel->fake);
        playhead_arrived(&reel->playhead, *slot);
    }
}

static void assert_span(const struct playhead *playhead, uint64_t start_s, uint64_t length_s)
{
    assert_int_equal(playhead->shown->start_ns, start_s * NS_PER_S);
    assert_int_equal(playhead->shown->elapsed_ns, length_s * NS_PER_S);
}

static void a_paused_screen_stays_while_the_history_moves_on(void **state)
{
    struct reel *reel = *state;
    struct playhead *playhead = &reel->playhead;

    assert_int_equal(playhead_step(playhead, -1, NULL), 0);
    arrive(reel, 2, NULL);
    playhead_step(playhead, -1, NULL);
    playhead_step(playhead, -1, NULL);
    arrive(reel, 2, NULL);
    assert_span(playhead, 0, 1);
    assert_int_equal(playhead->position.count, 4);
    reel->range = (struct source_range){2, 2};
    playhead_step(playhead, 1, NULL);
    assert_span(playhead, 2, 1);
    playhead_toggle_pause(playhead, NULL);
    assert_span(playhead, 3, 1);
    arrive(reel, 1, NULL);
    assert_span(playhead, 4, 1);
}

static void a_live_total_grows_and_restarts_with_the_filter(void **state)
{
    struct reel *reel = *state;
    struct playhead *playhead = &reel->playhead;

    arrive(reel, 2, NULL);
    playhead_toggle_total(playhead, NULL);
    arrive(reel, 1, NULL);
    assert_span(playhead, 0, 3);
    assert_int_equal(playhead->shown->processes[1].threads->usage->run_ns, 990 * NS_PER_MS);
    arrive(reel, 2, "pid 1");
    assert_span(playhead, 3, 2);
    playhead_toggle_total(playhead, NULL);
    assert_span(playhead, 4, 1);
    playhead_toggle_total(playhead, NULL);
    assert_span(playhead, 3, 2);
}

static void a_large_total_is_shown_anew_only_on_request(void **state)
{
    struct reel *reel = *state;
    struct playhead *playhead = &reel->playhead;

    fake_begin(reel->fake, NS_PER_S);
    fake_process(reel->fake, 100000, "crowd");
    for (pid_t tid = 100000; tid < 102000; tid++)
        fake_thread(reel->fake, tid, "crowd");
    reel->intervals[reel->range.count++] = fake_end(reel->fake);
    playhead_arrived(playhead, reel->intervals[0]);
    playhead_toggle_total(playhead, NULL);
    arrive(reel, 2, NULL);
    assert_span(playhead, 0, 1);
    assert_true(playhead_renew_total(playhead));
    assert_span(playhead, 0, 3);
    assert_false(playhead_renew_total(playhead));

    playhead_toggle_pause(playhead, NULL);
    arrive(reel, 1, NULL);
    assert_false(playhead_renew_total(playhead));
    playhead_toggle_pause(playhead, NULL);
    assert_span(playhead, 0, 4);
    arrive(reel, 1, "pid 1");
    assert_span(playhead, 4, 1);
}

static void a_snapshot_plays_its_range_through_the_filter(void **state)
{
    struct reel *reel = *state;
    struct playhead *playhead = &reel->playhead;
    struct filter filter = {0};

    arrive(reel, 5, NULL);
    playhead_deinit(playhead);
    playhead_init_file(playhead, &reel->source, (struct source_range){1, 2}, "f", NS_PER_S);
    VECTOR_PUSH(&filter.pids, 3310);
    assert_int_equal(playhead_set_filter(playhead, &filter, NULL), 0);
    assert_span(playhead, 1, 2);
    filter.pids.items[0] = 99;
    assert_true(playhead_set_filter(playhead, &filter, NULL) < 0);
    playhead_toggle_pause(playhead, NULL);
    assert_span(playhead, 1, 1);
    playhead_advance(playhead, NULL);
    assert_span(playhead, 2, 1);
    assert_true(playhead->position.paused);
    assert_int_equal(playhead->shown->process_count, 1);
    filter_deinit(&filter);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_paused_screen_stays_while_the_history_moves_on),
        TEST(a_live_total_grows_and_restarts_with_the_filter),
        TEST(a_large_total_is_shown_anew_only_on_request),
        TEST(a_snapshot_plays_its_range_through_the_filter),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
