// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include "base/clock.h"
#include "base/mem.h"
#include "live/budget.h"

#define STEP_NS (10 * NS_PER_MS)

// Threads that wait nearly all the time, in waits of one length. Returns the stacks taken.
static uint64_t simulate(struct budget *budget, uint64_t *now_ns, uint64_t seconds,
                         uint64_t threads, uint64_t wait_ns)
{
    uint64_t taken = 0;
    double due = 0;

    for (uint64_t end_ns = *now_ns + seconds * NS_PER_S; *now_ns < end_ns;) {
        due += (double)(threads * STEP_NS) / (double)MAX(wait_ns, budget->quantum_ns);
        for (; due >= 1; taken++) {
            budget_count_stack(budget);
            due--;
        }
        *now_ns += STEP_NS;
        budget_steer(budget, *now_ns, NS_PER_S);
    }
    return taken;
}

static void any_storm_settles_near_a_thousand_stacks_a_second(void **unused)
{
    uint64_t seed = 7;

    (void)unused;
    for (int round = 0; round < 40; round++) {
        uint64_t threads = 2000 + random_below(&seed, 20000);
        uint64_t wait_ns = NS_PER_US << random_below(&seed, 20);
        uint64_t now_ns = 1;
        struct budget budget;

        budget_init(&budget, now_ns);
        simulate(&budget, &now_ns, 60, threads, wait_ns);
        assert_in_range(simulate(&budget, &now_ns, 120, threads, wait_ns) / 120, 450, 1100);
    }
}

static void the_quantum_comes_back_down_after_a_storm(void **unused)
{
    uint64_t now_ns = 1;
    struct budget budget;

    (void)unused;
    budget_init(&budget, now_ns);
    simulate(&budget, &now_ns, 20, 400, NS_PER_MS);
    assert_in_range(budget.quantum_ns, 100 * NS_PER_MS, NS_PER_S);
    simulate(&budget, &now_ns, 3, 1, 100 * NS_PER_MS);
    assert_int_equal(budget.quantum_ns, BUDGET_MIN_QUANTUM_NS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_storm_settles_near_a_thousand_stacks_a_second),
        cmocka_unit_test(the_quantum_comes_back_down_after_a_storm),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
