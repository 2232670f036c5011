// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include "collect/storm.h"

#define STEPS_A_SECOND 4

struct machine {
    struct storm storm;
    struct storm_counts counts;
};

// Switches and stacks are rates, a second. Returns how often the verdict changed.
static unsigned run(struct machine *machine, unsigned seconds, uint64_t switches, uint64_t stacks)
{
    unsigned changes = 0;

    for (unsigned step = 0; step < seconds * STEPS_A_SECOND; step++) {
        bool was_on = machine->storm.is_on;

        machine->counts.time_ns += NS_PER_S / STEPS_A_SECOND;
        machine->counts.switches += switches / STEPS_A_SECOND;
        machine->counts.stacks += stacks / STEPS_A_SECOND;
        storm_judge(&machine->storm, machine->counts);
        changes += was_on != machine->storm.is_on;
    }
    return changes;
}

static void a_storm_is_seen_within_a_second_and_ends_with_the_calm(void **state)
{
    struct machine machine = {0};

    (void)state;
    assert_int_equal(run(&machine, 60, 2000, 20), 0);
    assert_int_equal(run(&machine, 1, 200000, 1000), 1);
    assert_int_equal(run(&machine, 20, 2000, 20), 1);
    assert_false(machine.storm.is_on);
}

static void switches_that_mostly_get_a_stack_are_no_storm(void **state)
{
    struct machine machine = {0};

    (void)state;
    assert_int_equal(run(&machine, 60, 200000, 40000), 0);
}

static void bursts_do_not_make_it_flap(void **state)
{
    struct machine machine = {0};
    unsigned changes = 0;

    (void)state;
    for (int burst = 0; burst < 100; burst++)
        changes += run(&machine, 1, 100000, 400) + run(&machine, 3, 400, 20);
    assert_int_equal(changes, 1);
}

static void a_missed_switch_brings_the_usual_hook_back_for_a_minute(void **state)
{
    struct machine machine = {0};

    (void)state;
    assert_int_equal(run(&machine, 2, 200000, 1000), 1);
    machine.counts.missed_arrivals++;
    assert_int_equal(run(&machine, 59, 200000, 1000), 1);
    assert_int_equal(run(&machine, 3, 200000, 1000), 1);
    assert_true(machine.storm.is_on);
}

static void so_do_interrupts_that_mostly_do_not_come(void **state)
{
    struct machine machine = {0};

    (void)state;
    assert_int_equal(run(&machine, 1, 200000, 1000), 1);
    machine.counts.uncaptured_stacks += 2;
    assert_int_equal(run(&machine, 1, 200000, 1000), 0);
    machine.counts.uncaptured_stacks += 1000;
    assert_int_equal(run(&machine, 1, 200000, 1000), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_storm_is_seen_within_a_second_and_ends_with_the_calm),
        cmocka_unit_test(switches_that_mostly_get_a_stack_are_no_storm),
        cmocka_unit_test(bursts_do_not_make_it_flap),
        cmocka_unit_test(a_missed_switch_brings_the_usual_hook_back_for_a_minute),
        cmocka_unit_test(so_do_interrupts_that_mostly_do_not_come),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
