// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include "base/clock.h"
#include "base/mem.h"
#include "live/stacks/budget.h"

#define STEP_NS (10 * NS_PER_MS)

// A machine whose threads wait nearly all the time, in waits of one length.
struct storm {
    struct budget budget;
    enum pace pace;
    uint64_t threads;
    uint64_t wait_ns;
    uint64_t stack_cost_ns;
    uint64_t now_ns;
    uint64_t cpu_ns;
};

// Returns the stacks taken a second.
static uint64_t simulate(struct storm *storm, uint64_t seconds)
{
    struct budget *budget = &storm->budget;
    uint64_t taken = 0;
    double due = 0;

    for (uint64_t end_ns = storm->now_ns + seconds * NS_PER_S; storm->now_ns < end_ns;) {
        due += (double)(storm->threads * STEP_NS) /
               (double)MAX(storm->wait_ns, budget->quanta_ns[storm->pace]);
        for (; due >= 1; taken++) {
            budget_count_stack(budget, storm->pace);
            storm->cpu_ns += storm->stack_cost_ns;
            due--;
        }
        storm->now_ns += STEP_NS;
        if (budget_is_due(budget, storm->now_ns))
            budget_steer(budget, storm->now_ns, storm->cpu_ns, NS_PER_S);
    }
    return taken / seconds;
}

static struct storm random_storm(uint64_t *seed, double share, uint64_t stack_cost_ns)
{
    struct storm storm = {.threads = 2000 + random_below(seed, 20000),
                          .wait_ns = NS_PER_US << random_below(seed, 20),
                          .stack_cost_ns = stack_cost_ns};

    budget_init(&storm.budget, share, 0, 0);
    simulate(&storm, 120);
    return storm;
}

static void cheap_stacks_settle_near_a_thousand_a_second(void **unused)
{
    uint64_t seed = 7;

    (void)unused;
    for (int round = 0; round < 40; round++) {
        struct storm storm = random_storm(&seed, BUDGET_BASE_SHARE, NS_PER_US);

        assert_in_range(simulate(&storm, 120), 500, 1210);
    }
}

static void dear_stacks_keep_to_the_share_of_a_cpu(void **unused)
{
    uint64_t seed = 8;

    (void)unused;
    for (int round = 0; round < 40; round++) {
        uint64_t percent = 1 + random_below(&seed, 5);
        struct storm storm =
            random_storm(&seed, (double)percent / 100, (50 + random_below(&seed, 400)) * NS_PER_US);
        uint64_t before_ns = storm.cpu_ns;

        simulate(&storm, 1000);
        assert_in_range((storm.cpu_ns - before_ns) / NS_PER_S, percent * 5, percent * 11);
    }
}

static void the_quantum_comes_back_down_after_a_storm(void **unused)
{
    struct storm storm = {.threads = 400, .wait_ns = NS_PER_MS};

    (void)unused;
    budget_init(&storm.budget, BUDGET_BASE_SHARE, 0, 0);
    simulate(&storm, 20);
    assert_in_range(storm.budget.quanta_ns[PACE_NEW], 100 * NS_PER_MS, NS_PER_S);
    storm.threads = 1;
    storm.wait_ns = 100 * NS_PER_MS;
    simulate(&storm, 3);
    assert_int_equal(storm.budget.quanta_ns[PACE_NEW], BUDGET_MIN_QUANTUM_NS);
}

static void calm_routines_get_few_stacks_and_leave_new_waits_their_quantum(void **unused)
{
    uint64_t seed = 9;

    (void)unused;
    for (int round = 0; round < 40; round++) {
        struct storm storm = {.pace = PACE_CALM,
                              .threads = 5 + random_below(&seed, 2000),
                              .wait_ns = NS_PER_MS << random_below(&seed, 6)};

        budget_init(&storm.budget, BUDGET_BASE_SHARE, 0, 0);
        simulate(&storm, 60);

        // Each thread still has a stack every eight seconds.
        uint64_t expected = MAX(10, storm.threads / 8);
        assert_in_range(simulate(&storm, 120), expected * 4 / 5, expected * 6 / 5);
        assert_int_equal(storm.budget.quanta_ns[PACE_NEW], BUDGET_MIN_QUANTUM_NS);
    }
}

static void open_waits_have_a_reserve_whatever_the_debt(void **unused)
{
    struct storm storm = {.threads = 4000, .wait_ns = NS_PER_MS, .stack_cost_ns = 10 * NS_PER_MS};

    (void)unused;
    budget_init(&storm.budget, 0.001, 0, 0);
    simulate(&storm, 5);
    assert_true(budget_is_overspent(&storm.budget));
    assert_int_equal(budget_take_reserve(&storm.budget, SIZE_MAX), 12000);
    simulate(&storm, 3);
    assert_int_equal(budget_take_reserve(&storm.budget, 100), 100);
    assert_in_range(budget_take_reserve(&storm.budget, SIZE_MAX), 450, 550);
    simulate(&storm, 100);
    assert_int_equal(budget_take_reserve(&storm.budget, SIZE_MAX), 2000);
}

static void time_that_turns_out_to_be_exempt_is_given_back(void **unused)
{
    struct budget budget;

    (void)unused;
    budget_init(&budget, 0.001, 0, 0);
    budget_steer(&budget, NS_PER_S, 53 * NS_PER_MS, NS_PER_S);
    assert_true(budget_is_overspent(&budget));
    budget_steer(&budget, 2 * NS_PER_S, 10 * NS_PER_MS, NS_PER_S);
    assert_false(budget_is_overspent(&budget));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cheap_stacks_settle_near_a_thousand_a_second),
        cmocka_unit_test(dear_stacks_keep_to_the_share_of_a_cpu),
        cmocka_unit_test(the_quantum_comes_back_down_after_a_storm),
        cmocka_unit_test(calm_routines_get_few_stacks_and_leave_new_waits_their_quantum),
        cmocka_unit_test(open_waits_have_a_reserve_whatever_the_debt),
        cmocka_unit_test(time_that_turns_out_to_be_exempt_is_given_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
