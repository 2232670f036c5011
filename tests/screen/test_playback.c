// SPDX-License-Identifier: GPL-2.0-or-later
// Which interval is on the screen after pausing, stepping, totalling and filtering.
#include "cmd/playback.h"
#include "model/total.h"
#include "tests/screen/shop.h"
#include "tests/unit/unit.h"

struct reel {
    struct source source;
    struct fake *fake;
    const struct interval *intervals[8];
    struct source_range range;
    struct playback playback;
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
    static const struct source_ops ops = {reel_range, reel_load, reel_total, NULL};
    struct reel *reel = NEW(struct reel);

    reel->source.ops = &ops;
    reel->fake = fake_create(SHOP_EVENTS);
    playback_init_live(&reel->playback, &reel->source, NS_PER_S);
    *state = reel;
    return 0;
}

static int tear_down(void **state)
{
    struct reel *reel = *state;

    playback_deinit(&reel->playback);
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
        playback_arrived(&reel->playback, *slot);
    }
}

static void assert_span(const struct playback *playback, uint64_t start_s, uint64_t length_s)
{
    assert_int_equal(playback->shown->start_ns, start_s * NS_PER_S);
    assert_int_equal(playback->shown->elapsed_ns, length_s * NS_PER_S);
}

static void a_paused_screen_stays_while_the_history_moves_on(void **state)
{
    struct reel *reel = *state;
    struct playback *playback = &reel->playback;

    assert_int_equal(playback_step(playback, -1, NULL), 0);
    arrive(reel, 2, NULL);
    playback_step(playback, -1, NULL);
    playback_step(playback, -1, NULL);
    arrive(reel, 2, NULL);
    assert_span(playback, 0, 1);
    assert_int_equal(playback->position.count, 4);
    reel->range = (struct source_range){2, 2};
    playback_step(playback, 1, NULL);
    assert_span(playback, 2, 1);
    playback_toggle_pause(playback, NULL);
    assert_span(playback, 3, 1);
    arrive(reel, 1, NULL);
    assert_span(playback, 4, 1);
}

static void a_live_total_grows_and_restarts_with_the_filter(void **state)
{
    struct reel *reel = *state;
    struct playback *playback = &reel->playback;

    arrive(reel, 2, NULL);
    playback_toggle_total(playback, NULL);
    arrive(reel, 1, NULL);
    assert_span(playback, 0, 3);
    assert_int_equal(playback->shown->processes[1].threads->usage->run_ns, 990 * NS_PER_MS);
    arrive(reel, 2, "pid 1");
    assert_span(playback, 3, 2);
    playback_toggle_total(playback, NULL);
    assert_span(playback, 4, 1);
    playback_toggle_total(playback, NULL);
    assert_span(playback, 3, 2);
}

static void a_snapshot_plays_its_range_through_the_filter(void **state)
{
    struct reel *reel = *state;
    struct playback *playback = &reel->playback;
    struct filter filter = {0};

    arrive(reel, 5, NULL);
    playback_deinit(playback);
    playback_init_file(playback, &reel->source, (struct source_range){1, 2}, "f", NS_PER_S);
    VECTOR_PUSH(&filter.pids, 3310);
    assert_int_equal(playback_set_filter(playback, &filter, NULL), 0);
    assert_span(playback, 1, 2);
    filter.pids.items[0] = 99;
    assert_true(playback_set_filter(playback, &filter, NULL) < 0);
    playback_toggle_pause(playback, NULL);
    assert_span(playback, 1, 1);
    playback_advance(playback, NULL);
    assert_span(playback, 2, 1);
    assert_true(playback->position.paused);
    assert_int_equal(playback->shown->process_count, 1);
    filter_deinit(&filter);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_paused_screen_stays_while_the_history_moves_on),
        TEST(a_live_total_grows_and_restarts_with_the_filter),
        TEST(a_snapshot_plays_its_range_through_the_filter),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
