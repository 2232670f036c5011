// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "perf/cpus.h"
#include "tests/unit/unit.h"

static void test_lists_hold_what_was_written(void **state)
{
    (void)state;
    uint64_t seed = 1;

    for (int round = 0; round < 500; round++) {
        uint64_t mask = random_next(&seed) >> 1;
        struct cpu_list list;
        char text[256];
        int used = 0;

        for (int first = 0, last; first < 64; first = last + 1) {
            last = first;
            if (!(mask >> first & 1))
                continue;
            while (mask >> (last + 1) & 1)
                last++;
            used += snprintf(text + used, sizeof(text) - used, "%d", first);
            if (last > first)
                used += snprintf(text + used, sizeof(text) - used, "-%d", last);
            text[used++] = ',';
        }
        snprintf(text + used - 1, 2, "\n");
        assert_int_equal(cpu_list_parse(&list, text), 0);
        for (int cpu = 0; cpu < 64; cpu++)
            assert_int_equal(cpu_list_contains(&list, cpu), mask >> cpu & 1);
        cpu_list_deinit(&list);
    }
}

static void test_empty_and_malformed_lists(void **state)
{
    (void)state;
    static const char *const empty[] = {"", "\n", "(null)\n", "          (null)\n"};
    static const char *const bad[] = {"3-1", "1,1", "1,", "1-", "-1", "x", "1 2", "0-99999999999"};
    struct cpu_list list;

    FOR_EACH (text, empty, ARRAY_LEN(empty)) {
        assert_int_equal(cpu_list_parse(&list, *text), 0);
        assert_false(cpu_list_contains(&list, 0));
    }
    FOR_EACH (text, bad, ARRAY_LEN(bad)) {
        assert_int_equal(cpu_list_parse(&list, *text), -EINVAL);
        assert_int_equal(list.numbers.count, 0);
    }
    assert_int_equal(cpu_list_read(&list, CPUS_ONLINE ".missing"), -ENOENT);
}

static void test_the_online_list_agrees_with_libc(void **state)
{
    (void)state;
    struct cpu_list list;

    assert_int_equal(cpu_list_read(&list, CPUS_ONLINE), 0);
    assert_int_equal(list.numbers.count, sysconf(_SC_NPROCESSORS_ONLN));
    assert_true(cpu_list_contains(&list, sched_getcpu()));
    cpu_list_deinit(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lists_hold_what_was_written),
        cmocka_unit_test(test_empty_and_malformed_lists),
        cmocka_unit_test(test_the_online_list_agrees_with_libc),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
