// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include "live/threads/time_split.h"

static void assert_split(struct time_split split, uint64_t run, uint64_t queued, uint64_t blocked)
{
    assert_int_equal(split.run_ns, run);
    assert_int_equal(split.queued_ns, queued);
    assert_int_equal(split.blocked_ns, blocked);
}

static void open_states_are_credited_up_to_the_cut(void **unused)
{
    struct thread_state state = {.phase = PHASE_RUNNING, .since_ns = 100};
    struct time_split reported = {.until_ns = 100};

    (void)unused;
    assert_split(time_split_advance(&reported, &state, 200), 100, 0, 0);
    state = (struct thread_state){.phase = PHASE_BLOCKED, .since_ns = 230, .run_ns = 130};
    assert_split(time_split_advance(&reported, &state, 300), 30, 0, 70);
    state.woken_ns = 390;
    assert_split(time_split_advance(&reported, &state, 400), 0, 10, 90);
    state = (struct thread_state){
        .phase = PHASE_DEAD, .since_ns = 450, .run_ns = 160, .queued_ns = 30, .blocked_ns = 160};
    assert_split(time_split_advance(&reported, &state, 500), 30, 20, 0);
    assert_split(time_split_advance(&reported, &state, 600), 0, 0, 0);
}

static void a_wake_up_is_clamped_into_its_wait(void **unused)
{
    struct thread_state early = {.phase = PHASE_BLOCKED, .since_ns = 100, .woken_ns = 90};
    struct thread_state late = {.phase = PHASE_BLOCKED, .since_ns = 100, .woken_ns = 210};

    (void)unused;
    assert_split(time_split_advance(&(struct time_split){.until_ns = 100}, &early, 200), 0, 100, 0);
    assert_split(time_split_advance(&(struct time_split){.until_ns = 100}, &late, 200), 0, 0, 100);
}

static void switch_at(struct thread_state *state, uint64_t time_ns, uint64_t *seed)
{
    uint64_t length_ns = time_ns - state->since_ns;
    uint64_t blocked_ns = state->phase == PHASE_BLOCKED ? random_below(seed, length_ns + 1) : 0;

    if (state->phase == PHASE_RUNNING) {
        state->run_ns += length_ns;
        state->phase = random_below(seed, 2) ? PHASE_BLOCKED : PHASE_QUEUED;
    } else {
        state->blocked_ns += blocked_ns;
        state->queued_ns += length_ns - blocked_ns;
        state->phase = PHASE_RUNNING;
    }
    state->since_ns = time_ns;
}

// The state that is read lags behind the cut or runs ahead of it, and wake-ups are seen late.
static void parts_add_up_to_the_interval_through_any_race(void **unused)
{
    uint64_t seed = 1;
    struct thread_state state = {.phase = PHASE_RUNNING, .since_ns = 1000};
    struct time_split reported = {.until_ns = 1000};
    uint64_t next_switch_ns = 1000;

    (void)unused;
    for (int round = 0; round < 100000; round++) {
        uint64_t length_ns = 1 + random_below(&seed, 300);
        uint64_t cut_ns = reported.until_ns + length_ns;

        for (uint64_t seen_ns = cut_ns - 20 + random_below(&seed, 41); next_switch_ns <= seen_ns;
             next_switch_ns += random_below(&seed, 400))
            switch_at(&state, next_switch_ns, &seed);

        struct time_split added = time_split_advance(&reported, &state, cut_ns);
        assert_in_range(added.run_ns, 0, length_ns);
        assert_in_range(added.queued_ns, 0, length_ns);
        assert_in_range(added.blocked_ns, 0, length_ns);
        assert_int_equal(added.run_ns + added.queued_ns + added.blocked_ns, length_ns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(open_states_are_credited_up_to_the_cut),
        cmocka_unit_test(a_wake_up_is_clamped_into_its_wait),
        cmocka_unit_test(parts_add_up_to_the_interval_through_any_race),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
