// SPDX-License-Identifier: GPL-2.0-or-later
// Amounts, columns, the order of rows, and batch text.
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "base/printable.h"
#include "present/row_order.h"
#include "present/rows.h"
#include "report/text.h"
#include "tests/screen/shop.h"
#include "tests/unit/unit.h"

static int set_up(void **state)
{
    *state = fake_create(SHOP_EVENTS);
    return !setlocale(LC_CTYPE, "C.UTF-8");
}

static int tear_down(void **state)
{
    fake_destroy(*state);
    return 0;
}

static void amounts_round_at_their_edges(void **state)
{
    (void)state;
    assert_string_equal(amount_count(9999).text, "9999");
    assert_string_equal(amount_count(99950).text, "100k");
    assert_string_equal(amount_count(999500).text, "1.0M");
    assert_string_equal(amount_bytes(1023).text, "1.0K");
    assert_string_equal(amount_bytes(UNKNOWN).text, "-");
    assert_string_equal(amount_percent(99996, 10000).text, "1000");
    assert_string_equal(amount_percent(1, 0).text, "-");
    assert_string_equal(amount_duration(999999999).text, "1s");
    assert_string_equal(amount_duration(70 * NS_PER_S).text, "1m10s");
}

static void a_short_count_is_near_the_true_one(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        uint64_t count = random_next(&seed) >> (1 + random_below(&seed, 63));
        struct amount amount = amount_count(count);
        char *suffix;
        double read = strtod(amount.text, &suffix);

        for (const char *unit = "kMGTPE"; *suffix && strchr(unit, *suffix); unit++)
            read *= 1000;
        assert_true(strlen(amount.text) <= 5);
        assert_true(read >= 0.95 * (double)count && read <= 1.05 * (double)count);
    }
}

static void a_bar_is_full_and_shows_only_time_that_was_spent(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        struct usage usage = {.run_ns = random_below(&seed, 3) * random_below(&seed, 1000),
                              .queued_ns = random_below(&seed, 3) * random_below(&seed, 1000),
                              .blocked_ns = 1 + random_below(&seed, 1 << random_below(&seed, 20))};
        int cells[KIND_COUNT];

        split_cells(&usage, 1000, 12, cells);
        assert_int_equal(cells[KIND_RUN] + cells[KIND_QUEUED] + cells[KIND_BLOCKED], 12);
        assert_in_range(cells[KIND_RUN], usage.run_ns >= 10, usage.run_ns ? 12 : 0);
        assert_in_range(cells[KIND_QUEUED], usage.queued_ns >= 10, usage.queued_ns ? 12 : 0);
    }
}

static void columns_are_found_in_any_case_or_refused(void **state)
{
    struct session *other = session_create();
    struct table_options options = {.sort = "Ipc", .columns = "PID,CPU/event=1,umask=2/"};
    struct layout layout;
    struct error error;

    other->events[other->event_count++].name = text_from("cpu/event=1,umask=2/");
    assert_int_equal(layout_init(&layout, &options, other, &error), -EINVAL);
    assert_int_equal(layout.count, 2);
    assert_non_null(strstr(error.message, "-e instructions,cycles"));
    options.columns = "pid,,run";
    assert_int_equal(layout_init(&layout, &options, fake_session(*state), &error), -EINVAL);
    assert_non_null(strstr(error.message, "switches read write ipc"));
    assert_non_null(strstr(error.message, "why cmdline cycles instructions"));
    session_unref(other);
}

static void sorting_keeps_every_row_and_puts_unknown_last(void **state)
{
    struct row_list rows = {0};
    struct column rss;
    uint64_t seed = 1;

    fake_begin(*state, NS_PER_S);
    for (pid_t pid = 1; pid <= 500; pid++) {
        fake_process(*state, pid, "p")->rss_bytes = pid % 10 ? random_below(&seed, 99) : UNKNOWN;
        fake_thread(*state, pid, "p");
    }

    const struct interval *interval = fake_end(*state);
    assert_int_equal(column_find(interval->session, "rss", &rss, NULL), 0);
    rows_add_processes(&rows, interval, (struct scope){0});
    for (int reverse = 0; reverse < 2; reverse++) {
        bool seen[501] = {0};

        rows_sort(&rows, &rss, reverse);
        for (size_t i = 0; i < 500; i++) {
            uint64_t bytes = rows.items[i].process->rss_bytes;
            uint64_t before = rows.items[i ? i - 1 : 0].process->rss_bytes;

            assert_false(seen[rows.items[i].key]);
            seen[rows.items[i].key] = true;
            assert_true(i >= 450 ? bytes == UNKNOWN : reverse ? bytes >= before : bytes <= before);
        }
    }
    rows_deinit(&rows);
    interval_unref(interval);
}

static char *end_as_text(struct fake *fake, struct table_options options)
{
    const struct interval *interval = fake_end(fake);
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    assert_int_equal(text_write_total(out, interval, &options, NULL), 0);
    assert_int_equal(fclose(out), 0);
    interval_unref(interval);
    return text;
}

static void text_has_whole_counts_and_marks(void **state)
{
    shop_begin(*state, 200);

    char *text = end_as_text(
        *state, (struct table_options){.sort = "pid", .columns = "pid,time,cycles,ipc,command"});
    assert_non_null(strstr(text, "\n    PID         TIME  CYCLES   IPC COMMAND\n"
                                 "      2 ............       0     - kthreadd\n"
                                 "   3310 ####........  660000  1.50 redis-server\n"
                                 "   4121 ##+.........  800000  1.50 orders\n"
                                 "   5007 ##++++++++++ ~800000 ~0.75 ffmpeg\n"));
    free(text);
    shop_begin(*state, 200);
    text = end_as_text(*state, (struct table_options){0});
    assert_non_null(strstr(text, "orders (4121): where it waits\n   57.7%   ~1.5s  lock"));
    free(text);
}

static void text_gives_a_hostile_name_one_aligned_row(void **state)
{
    size_t count = 0;

    fake_begin(*state, NS_PER_S);
    for (; hostile_name(count); count++) {
        fake_process(*state, (pid_t)count + 1, hostile_name(count));
        fake_thread(*state, (pid_t)count + 1, "t");
    }

    char *text = end_as_text(*state, (struct table_options){.columns = "command,pid"});
    char *rest = strstr(text, "COMMAND");
    int width = printable_width(strsep(&rest, "\n"));

    assert_null(strpbrk(rest, "\033\a\xff"));
    for (; count; count--)
        assert_int_equal(printable_width(strsep(&rest, "\n")), width);
    assert_string_equal(rest, "\n");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amounts_round_at_their_edges),
        cmocka_unit_test(a_short_count_is_near_the_true_one),
        cmocka_unit_test(a_bar_is_full_and_shows_only_time_that_was_spent),
        cmocka_unit_test(columns_are_found_in_any_case_or_refused),
        cmocka_unit_test(sorting_keeps_every_row_and_puts_unknown_last),
        cmocka_unit_test(text_has_whole_counts_and_marks),
        cmocka_unit_test(text_gives_a_hostile_name_one_aligned_row),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
