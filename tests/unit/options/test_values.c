// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "options/parse.h"

static void times_are_read_as_people_type_them(void **state)
{
    static const struct {
        const char *typed;
        uint64_t ms;
    } cases[] = {{"10", 10000},      {"1.5s", 1500}, {"0,5", 500},        {".25", 250},
                 {"0,250", 250},     {"250ms", 250}, {" 5 MIN ", 300000}, {"5m", 300000},
                 {"1h30m", 5400000}, {"2.", 2000},   {"1.000", 1000},     {"365d", 31536000000}};

    (void)state;
    FOR_EACH (test, cases, ARRAY_LEN(cases)) {
        uint64_t ns = 0;

        assert_int_equal(parse_duration(test->typed, &ns, NULL), 0);
        assert_int_equal(ns, test->ms * NS_PER_MS);
    }
}

static void bad_delays_name_their_cause(void **state)
{
    static const char *const cases[][2] = {
        {"", "not a time"},     {"-1", "not a time"},
        {"nan", "not a time"},  {"1e3", "not a time"},
        {"1m30", "not a time"}, {"1.2.3", "not a time"},
        {".", "not a time"},    {"1 2", "not a time"},
        {"1,000", "thousands"}, {"1:30", "hours or minutes"},
        {"0", "10ms to 1h"},    {"0.009", "10ms to 1h"},
        {"3601", "10ms to 1h"}, {"18446744073709551617", "10ms to 1h"},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error error;
        uint64_t ns = 7;

        assert_true(parse_delay(cases[i][0], &ns, &error) < 0);
        assert_non_null(strstr(error.message, cases[i][1]));
        assert_int_equal(ns, 7);
    }
}

static void printed_times_read_back_to_the_nanosecond(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 5000; round++) {
        uint64_t ns = DELAY_MIN_NS + random_below(&seed, DELAY_MAX_NS - DELAY_MIN_NS);
        uint64_t read_ns = 0;
        char typed[48];

        snprintf(typed, sizeof(typed), "%" PRIu64 "%c%09" PRIu64, ns / NS_PER_S, ".,"[round % 2],
                 ns % NS_PER_S);
        assert_int_equal(parse_delay(typed, &read_ns, NULL), 0);
        assert_int_equal(read_ns, ns);
    }
}

static void noise_is_refused_or_in_range(void **state)
{
    static const char alphabet[] = "0199., msh-\xff";
    uint64_t seed = 2;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        size_t length = random_below(&seed, 8);
        char *typed = mem_alloc(length + 1, 1);
        uint64_t value;

        FOR_EACH (letter, typed, length)
            *letter = alphabet[random_below(&seed, strlen(alphabet))];
        if (!parse_delay(typed, &value, NULL))
            assert_in_range(value, DELAY_MIN_NS, DELAY_MAX_NS);
        if (!parse_count(typed, 999, &value, NULL))
            assert_int_equal(value, strtoull(typed, NULL, 10));
        if (!parse_size(typed, &value, NULL))
            assert_in_range(value, 4096, UINT64_C(1) << 40);
        free(typed);
    }
}

static void ids_are_added_once_or_not_at_all(void **state)
{
    static const char *const refused[] = {"", ",", "7,x", "7,0", "7,-1", "7.5", "4294967308"};
    struct filter filter = {0};

    (void)state;
    assert_int_equal(parse_pids("12, 34\n56 12,", &filter, NULL), 0);
    FOR_EACH (typed, refused, ARRAY_LEN(refused))
        assert_true(parse_pids(*typed, &filter, NULL) < 0);
    assert_int_equal(filter.pids.count, 3);
    assert_memory_equal(filter.pids.items, ((pid_t[]){12, 34, 56}), 3 * sizeof(pid_t));
    for (int tid = 1; tid <= FILTER_MAX_VALUES + 1; tid++) {
        char typed[16];

        snprintf(typed, sizeof(typed), "%d", tid);
        assert_int_equal(parse_tids(typed, &filter, NULL) == 0, tid <= FILTER_MAX_VALUES);
    }
    filter_deinit(&filter);
}

static void percentages_are_read_as_people_type_them(void **state)
{
    static const char *const halves[] = {"0.5", "0,5", " .5 % ", "0.50%"};
    static const char *const refused[] = {"", "%", "0", "0.05", "101", "-2", "2x", "2%%", "1.5.5"};
    double share = 0;

    (void)state;
    FOR_EACH (typed, halves, ARRAY_LEN(halves)) {
        assert_int_equal(parse_percent(*typed, &share, NULL), 0);
        assert_float_equal(share, 0.005, 1e-9);
    }
    FOR_EACH (typed, refused, ARRAY_LEN(refused))
        assert_true(parse_percent(*typed, &share, NULL) < 0);
}

static void grouped_counts_read_back(void **state)
{
    static const char *const refused[] = {"1,00",  "1,0000", "1234,567", "1,000_000", "0,500",
                                          "1.000", "1.5",    "1,",       "k",         "9Hz"};
    uint64_t seed = 3;
    uint64_t count = 0;

    (void)state;
    for (int round = 0; round < 2000; round++) {
        int wanted = 1000000 + (int)random_below(&seed, 999000000);
        char mark = ",_' "[round % 4];
        char typed[32];

        snprintf(typed, sizeof(typed), "%d%c%03d%c%03d", wanted / 1000000, mark,
                 wanted / 1000 % 1000, mark, wanted % 1000);
        assert_int_equal(parse_count(typed, UINT32_MAX, &count, NULL), 0);
        assert_int_equal(count, wanted);
    }
    FOR_EACH (typed, refused, ARRAY_LEN(refused))
        assert_true(parse_count(*typed, UINT32_MAX, &count, NULL) < 0);
    assert_int_equal(parse_rate("2 kHz", 10000, &count, NULL), 0);
    assert_int_equal(count, 2000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_read_as_people_type_them),
        cmocka_unit_test(percentages_are_read_as_people_type_them),
        cmocka_unit_test(grouped_counts_read_back),
        cmocka_unit_test(bad_delays_name_their_cause),
        cmocka_unit_test(printed_times_read_back_to_the_nanosecond),
        cmocka_unit_test(noise_is_refused_or_in_range),
        cmocka_unit_test(ids_are_added_once_or_not_at_all),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
