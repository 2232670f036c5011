// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "report/stat/runs.h"
#include "tests/unit/unit.h"

#define RUN_NS (100 * NS_PER_MS)

// Cycles count throughout, instructions for a quarter of the time, and branches never.
static void add_run(struct stat_summary *summary, uint64_t cycles)
{
    static const char *const names[] = {"cycles:u", "instructions:u", "branches", "branch-misses"};
    const struct usage usage = {
        .run_ns = RUN_NS,
        .counts = {{cycles, 0}, {cycles / 2, RUN_NS / 4 * 3}, {0, RUN_NS}, {1000, 0}}};
    struct session *session = session_create();

    FOR_EACH (name, names, ARRAY_LEN(names))
        session->events[session->event_count++].name = text_from(*name);

    struct interval *total = interval_create(session);
    const struct thread thread = {.serial = 1, .usage = &usage};
    const struct process process = {.serial = 1, .threads = &thread, .thread_count = 1};

    total->processes = &process;
    total->process_count = 1;
    stat_add_run(summary, total, RUN_NS);
    // The summary keeps the interval, which must not point into this frame.
    total->processes = NULL;
    total->process_count = 0;
    interval_unref(interval_seal(total));
    session_unref(session);
}

static void assert_has(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no '%s' in:\n%s", part, text);
}

static void test_scaled_and_uncounted_events_say_so(void **state)
{
    (void)state;
    struct stat_summary summary = {0};
    char text[8192] = "";
    FILE *out = fmemopen(text, sizeof(text), "w");

    add_run(&summary, 200000000);
    add_run(&summary, 400000000);
    stat_write_separated(out, &summary, ";");
    stat_write_text(out, &summary, "job");
    stat_write_json(out, &summary);
    fclose(out);
    assert_has(text, "300000000;;cycles:u;33.33%;100000000;100.00;3.000;GHz\n");
    assert_has(text, "600000000;;instructions:u;33.33%;25000000;25.00;2.000;insn per cycle\n");
    assert_has(text, "<not counted>;;branches;;0;0.00;;\n");
    assert_has(text, "1000;;branch-misses;0.00%;100000000;100.00;;\n");
    assert_has(text, "600,000,000      instructions:u ");
    assert_has(text, "( +- 33.33% ) (25.00%)\n");
    assert_has(text, "\"instructions:u\":600000000,\"branches\":null");
    stat_deinit(&summary);
}

static void test_a_spread_keeps_its_digits_at_any_size(void **state)
{
    (void)state;
    unsigned seed = 1;

    for (int i = 0; i < 1000; i++) {
        uint64_t step = 1 + rand_r(&seed) % 1000;
        uint64_t middle = step + ((uint64_t)rand_r(&seed) << (i % 24));
        struct spread spread = {0};

        spread_add(&spread, middle + step);
        spread_add(&spread, UNKNOWN);
        spread_add(&spread, middle - step);
        spread_add(&spread, middle);
        assert_int_equal(spread_mean(&spread), middle);
        assert_true(fabs(spread_deviation(&spread) - (double)step) < 0.01);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_scaled_and_uncounted_events_say_so),
        cmocka_unit_test(test_a_spread_keeps_its_digits_at_any_size),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
