// SPDX-License-Identifier: GPL-2.0-or-later
#include <string.h>

#include "base/printable.h"
#include "model/region_sums.h"
#include "present/region_table.h"
#include "tests/unit/unit.h"

// Thread N passes N times, and the sum has rows for only some of them.
static const struct interval *sum_of_threads(uint64_t threads, size_t row_limit)
{
    struct session *session = session_create();
    struct interval *interval = interval_create(session);
    struct region_sum sum = {.row_limit = row_limit};
    const struct text *name = text_from("/a/very/long/path/to/the/program/shop:parse");

    region_sum_add_name(&sum, name);
    for (uint64_t serial = threads; serial; serial--)
        region_sum_add_thread(&sum, 0,
                              &(struct region_thread){.serial = serial,
                                                      .tid = (pid_t)serial,
                                                      .passes = {.count = serial, .wall_ns = 10}});
    region_sum_read(&sum, interval);
    interval_seal(interval);
    region_sum_deinit(&sum);
    text_unref(name);
    session_unref(session);
    return interval;
}

static void threads_past_the_limit_still_count(void **state)
{
    const struct interval *interval = sum_of_threads(100, 8);
    const struct region *region = interval->regions;

    (void)state;
    assert_int_equal(region->passes.count, 5050);
    assert_int_equal(region->thread_count, 9);
    assert_int_equal(region->threads[0].serial, 0);
    assert_int_equal(region->threads[0].passes.count, 92 * 93 / 2);
    interval_unref(interval);
}

static void check_line(void *width, enum region_line kind, const char *line)
{
    assert_true(printable_width(line) <= *(int *)width);
    if (kind == REGION_LINE_REGION)
        assert_true(strstr(line, "shop:parse ") && strstr(line, " 5050"));
}

static void every_width_keeps_the_function_and_its_count(void **state)
{
    const struct interval *interval = sum_of_threads(100, 0);

    (void)state;
    for (int width = 30; width < 160; width++)
        region_table_write(interval, true, width, check_line, &width);
    interval_unref(interval);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_past_the_limit_still_count),
        cmocka_unit_test(every_width_keeps_the_function_and_its_count),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
