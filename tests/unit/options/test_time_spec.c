// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/mem.h"
#include "options/parse.h"
#include "options/time_spec.h"
#include "tests/unit/unit.h"

#define START_S INT64_C(1772402400) // 2026-03-01T22:00:00Z, which is 23:00 in ZONE
#define ZONE "CET-1"
#define HOUR_S INT64_C(3600)

static int64_t ms_after_start(const char *typed, int64_t start_s)
{
    struct time_spec spec;

    assert_int_equal(time_spec_parse(typed, &spec, NULL), 0);
    return (int64_t)(time_spec_realtime_ns(&spec, start_s * NS_PER_S + 5,
                                           (start_s + 2 * HOUR_S) * NS_PER_S) /
                     NS_PER_MS) -
           start_s * 1000;
}

static void clock_times_fall_in_or_near_the_span(void **state)
{
    static const struct {
        const char *typed;
        int64_t ms;
    } cases[] = {
        {"23:00", 0},
        {"23:00:01.25", 1250},
        {"11:01 PM", 60000},
        {"12am", 3600000},
        {"0:30", 5400000},
        {"22:59", -60000},
        {"01:01", 7260000},
        {"22:01Z", 60000},
        {"22:01 UTC", 60000},
        {"2026-03-02", 3600000},
        {"2026-03-01 23:02", 120000},
        {"2026-03-01T22:00:02.500Z", 2500},
        {"2026-03-01T17:00:03-05:00", 3000},
    };

    (void)state;
    FOR_EACH (each, cases, ARRAY_LEN(cases))
        assert_int_equal(ms_after_start(each->typed, START_S), each->ms);
}

static void any_time_of_day_in_the_span_is_found(void **state)
{
    uint64_t seed = 3;

    (void)state;
    for (int round = 0; round < 2000; round++) {
        int64_t start_s = START_S + (int64_t)random_below(&seed, HOUR_S * 24 * 800);
        int64_t offset_s = (int64_t)random_below(&seed, 2 * HOUR_S);
        char typed[16];
        struct tm clock;

        strftime(typed, sizeof(typed), "%T", localtime_r(&(time_t){start_s + offset_s}, &clock));
        assert_int_equal(ms_after_start(typed, start_s), offset_s * 1000);
    }
}

static void offsets_and_nonsense(void **state)
{
    static const char *const wrong[] = {"",     "-",    "noon",       "24:00",  "12:60",     "12:",
                                        "13pm", "400d", "2026-02-30", "12:00x", "9999-01-01"};
    struct time_spec spec;

    (void)state;
    assert_int_equal(time_spec_parse("-1m30s", &spec, NULL), 0);
    assert_int_equal(spec.kind, TIME_SPEC_BEFORE_END);
    assert_int_equal(spec.ns, 90 * NS_PER_S);
    assert_int_equal(time_spec_parse("0", &spec, NULL), 0);
    assert_int_equal(spec.kind, TIME_SPEC_AFTER_START);
    FOR_EACH (typed, wrong, ARRAY_LEN(wrong))
        assert_true(time_spec_parse(*typed, &spec, NULL) < 0);
}

static void sizes(void **state)
{
    static const char *const wrong[] = {"", "100", "M", "-5M", "2T", "5 MM", "1e9", "1,500M"};
    uint64_t bytes = 0;

    (void)state;
    assert_int_equal(parse_size("1.5 GiB", &bytes, NULL), 0);
    assert_int_equal(bytes, UINT64_C(3) << 29);
    assert_int_equal(parse_size("1,5M", &bytes, NULL), 0);
    assert_int_equal(bytes, UINT64_C(3) << 19);
    assert_int_equal(parse_size("4kb", &bytes, NULL), 0);
    assert_int_equal(bytes, 4096);
    FOR_EACH (typed, wrong, ARRAY_LEN(wrong))
        assert_true(parse_size(*typed, &bytes, NULL) < 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clock_times_fall_in_or_near_the_span),
        cmocka_unit_test(any_time_of_day_in_the_span_is_found),
        cmocka_unit_test(offsets_and_nonsense),
        cmocka_unit_test(sizes),
    };

    setenv("TZ", ZONE, 1);
    tzset();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
