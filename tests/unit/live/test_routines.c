// SPDX-License-Identifier: GPL-2.0-or-later
// Feeds captures to a thread's routines, and checks what the kernel side is told.

#include "tests/unit/unit.h"

#include "base/clock.h"
#include "live/threads/routines.h"
#include "tests/unit/live/fake_records.h"

#define CALLERS 6
#define PLACE 77
#define TELLING_WORD 9

struct learner {
    struct fake_records records;
    struct routines *routines;
    const struct stack *stacks[CALLERS];
};

static int set_up(void **state)
{
    struct learner *learner = *state = NEW(struct learner);

    fake_records_init(&learner->records);
    for (int i = 0; i < CALLERS; i++) {
        const struct text *name = text_printf("caller%d", i);
        const struct frame *frame = frame_named(name->chars);

        learner->stacks[i] = stack_create(&(struct stack_parts){.user = &frame, .user_count = 1});
        text_unref(name);
    }
    return 0;
}

static int tear_down(void **state)
{
    struct learner *learner = *state;

    routines_destroy(learner->routines);
    FOR_EACH (stack, learner->stacks, CALLERS)
        stack_unref(*stack);
    fake_records_deinit(&learner->records);
    free(learner);
    return 0;
}

// The callers share their innermost return address, and differ in the next.
static void capture(struct learner *learner, int caller, uint64_t ns, bool is_stall)
{
    struct resolved_wait resolved = {
        .wait = {.span = {1, 1 + ns, 1 + ns}, .booking = BOOKED_AFTER_SLEEP},
        .place = PLACE,
        .causes[KIND_BLOCKED] = {.stack = stack_ref(learner->stacks[caller]), .idle = !is_stall},
        .slots = {{{2, 500}, {TELLING_WORD, 600 + caller}}},
    };

    routines_learn(&learner->routines, &resolved);
    routines_end_interval(learner->routines, &learner->records.source, 0, &(struct table){0},
                          NS_PER_S);
}

static struct routine_setting told(const struct learner *learner, int index)
{
    return learner->records.slots[0].routines.routines[index].setting;
}

static uint64_t usual_ns(const struct learner *learner)
{
    return (uint64_t)told(learner, 0).usual * ROUTINE_USUAL_UNIT_NS;
}

static void the_usual_length_follows_the_waits_and_not_a_rare_one(void **state)
{
    struct learner *learner = *state;
    uint64_t seed = 3;

    for (int round = 0; round < 30; round++) {
        uint64_t most_ns = (2 + random_below(&seed, 400)) * NS_PER_MS;

        for (int i = 0; i < 600; i++)
            capture(learner, 0, most_ns / 8 + random_below(&seed, most_ns * 7 / 8), false);
        assert_in_range(usual_ns(learner), most_ns * 7 / 10, most_ns * 13 / 10);
        capture(learner, 0, most_ns * 3, true);
        assert_true(usual_ns(learner) < 2 * most_ns);
        assert_int_equal(told(learner, 0).pace, PACE_CALM);
    }
}

static void a_long_stall_is_never_routine(void **state)
{
    struct learner *learner = *state;

    for (int i = 0; i < 100; i++)
        capture(learner, 0, 40 * NS_PER_MS, true);
    assert_int_equal(told(learner, 0).pace, PACE_STALL);
    assert_in_range(usual_ns(learner), 20 * NS_PER_MS, 25 * NS_PER_MS);
}

static void callers_at_one_place_are_told_apart_by_a_return_address(void **state)
{
    struct learner *learner = *state;

    for (int i = 0; i < 30; i++)
        capture(learner, i % 3, NS_PER_MS, false);
    assert_int_equal(learner->routines->known.count, 3);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(told(learner, i).place, PLACE);
        assert_int_equal(told(learner, i).mark.word, TELLING_WORD);
        assert_int_equal(told(learner, i).mark.value, 600 + i);
        assert_int_equal(told(learner, i).pace, PACE_CALM);
        assert_ptr_equal(learner->routines->known.items[i].sample.causes->stack,
                         learner->stacks[i]);
    }
}

static void each_routine_keeps_a_sample_of_its_own_when_there_are_too_many(void **state)
{
    struct learner *learner = *state;
    uint64_t seed = 4;

    for (int i = 0; i < 1000; i++) {
        capture(learner, (int)random_below(&seed, CALLERS), NS_PER_MS, false);
        assert_true(learner->routines->known.count <= ROUTINES);
        VECTOR_FOR_EACH (routine, &learner->routines->known)
            if (routine->setting.mark.word)
                assert_ptr_equal(routine->sample.causes->stack,
                                 learner->stacks[routine->setting.mark.value - 600]);
    }
}

static void a_verdict_that_changes_makes_a_routine_mixed_for_a_while(void **state)
{
    struct learner *learner = *state;

    capture(learner, 0, NS_PER_MS, true);
    capture(learner, 0, NS_PER_MS, false);
    assert_int_equal(told(learner, 0).pace, PACE_MIXED);
    for (int i = 0; i < 16; i++)
        capture(learner, 0, NS_PER_MS, false);
    assert_int_equal(told(learner, 0).pace, PACE_CALM);
}

static void a_change_that_lasts_has_the_rest_of_a_pool_looked_at(void **state)
{
    struct learner *learner = *state;
    struct routines *routines[2] = {0};
    struct table outdated = {0};

    FOR_EACH (each, routines, 2) {
        learner->routines = NULL;
        for (int i = 0; i < 20; i++)
            capture(learner, 0, 5 * NS_PER_MS, false);
        *each = learner->routines;
    }
    for (int i = 0; i < 4; i++) {
        assert_int_equal(outdated.count, 0);
        capture(learner, 0, 5 * NS_PER_MS, true);
        routines_list_outdated(routines[1], &outdated);
    }
    routines_end_interval(routines[0], &learner->records.source, 0, &outdated, NS_PER_S);
    assert_int_equal(told(learner, 0).pace, PACE_STALL);
    table_deinit(&outdated);
    routines_end_interval(routines[0], &learner->records.source, 0, &outdated, NS_PER_S);
    assert_int_equal(told(learner, 0).pace, PACE_CALM);
    routines_destroy(routines[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_usual_length_follows_the_waits_and_not_a_rare_one,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_long_stall_is_never_routine, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_change_that_lasts_has_the_rest_of_a_pool_looked_at,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(callers_at_one_place_are_told_apart_by_a_return_address,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            each_routine_keeps_a_sample_of_its_own_when_there_are_too_many, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_verdict_that_changes_makes_a_routine_mixed_for_a_while,
                                        set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
