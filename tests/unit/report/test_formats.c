// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include <string.h>

#include "base/printable.h"
#include "report/format.h"
#include "report/profiles/profiles.h"
#include "report/syntax/escape.h"
#include "tests/unit/fake.h"

struct bench {
    struct fake *fake;
    struct formatter formatter;
    struct stack_pool stacks;
    char *written;
};

static int set_up(void **state)
{
    struct bench *bench = NEW(struct bench);

    bench->fake = fake_create("cycles,instructions");
    *state = bench;
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;

    formatter_deinit(&bench->formatter);
    stack_pool_deinit(&bench->stacks);
    fake_destroy(bench->fake);
    free(bench->written);
    free(bench);
    return 0;
}

// Ends the fake's interval.
static void write_as(struct bench *bench, const char *name)
{
    const struct interval *interval = fake_end(bench->fake);
    const struct format *format;
    size_t size;

    free(bench->written);

    FILE *out = open_memstream(&bench->written, &size);

    assert_int_equal(format_find(name, &format, NULL), 0);
    assert_int_equal(format->write_total(out, interval, &bench->formatter, NULL), 0);
    fclose(out);
    interval_unref(interval);
}

static void assert_has(const struct bench *bench, const char *part)
{
    if (!strstr(bench->written, part))
        fail_msg("no '%s' in %.3000s", part, bench->written);
}

static size_t count_of(const struct bench *bench, const char *part)
{
    size_t count = 0;

    for (const char *at = bench->written; *at; at++)
        count += *at == *part && !strncmp(at, part, strlen(part));
    return count;
}

static void add_named(struct fake *fake, pid_t pid, const char *name)
{
    fake_process(fake, pid, name)->rss_bytes = UNKNOWN;
    fake_thread(fake, pid, name);
}

// It has a loss, a cut stack, an estimate, time without a stack, and a scaled and an unknown count.
static void begin_doubtful(struct bench *bench)
{
    struct fake *fake = bench->fake;
    const struct frame *name = frame_named("f<a;b>\n");
    const struct stack *cut =
        stack_intern(&bench->stacks, &(struct stack_parts){&name, 1, .cut = true});

    fake_begin(fake, NS_PER_S)->lost.stacks = 3;
    add_named(fake, 7, " =a\"\xff");
    fake_run(fake, 4000);
    fake_usage(fake)->counts[0] = (struct count){10, 2000};
    fake_usage(fake)->counts[1] = (struct count){0, 4000};
    fake_wait(fake, REASON_LOCK, fake_stack(fake, "main;lock", "futex"), 2400)->cause.estimated =
        true;
    fake_wait(fake, REASON_DISK, cut, 1400);
    fake_wait(fake, REASON_UNKNOWN, NULL, 1400);
}

static void csv_tells_unknown_from_zero_and_marks_estimates(void **state)
{
    struct bench *bench = *state;

    bench->formatter.table.columns = "command,rss,run,queued,cycles,instructions";
    begin_doubtful(bench);
    write_as(bench, "csv");
    assert_string_equal(
        bench->written,
        "command,rss_bytes,run_ns,queued_ns,cycles,instructions,time,elapsed_ns,"
        "estimated,lost_stacks,lost_threads,lost_events\n"
        "\"' =a\"\"?\",,4000,0,20,,2026-03-01T14:02:12.000Z,1000000000,cycles,3,0,0\n");
}

static void csv_says_why(void **state)
{
    struct bench *bench = *state;

    bench->formatter.table.columns = "pid,why";
    fake_begin(bench->fake, NS_PER_S);
    add_named(bench->fake, 7, "a");
    fake_wait(bench->fake, REASON_DISK, fake_stack(bench->fake, "f", ""), NS_PER_S)->cause.object =
        fake_text(bench->fake, "a,b");
    write_as(bench, "csv");
    assert_has(bench, "\n7,\"disk a,b");
}

static void folded_marks_what_is_doubtful_and_keeps_the_sum(void **state)
{
    struct bench *bench = *state;

    begin_doubtful(bench);
    write_as(bench, "folded");
    assert_string_equal(bench->written, " =a\"?;[cut];f<a:b>? 1\n"
                                        " =a\"?;[no stack] 2\n"
                                        " =a\"?;main;lock;futex;[estimated] 2\n"
                                        "[lost: 3 stacks, 0 threads, 0 events] 0\n");
}

static void svg_marks_what_is_doubtful(void **state)
{
    struct bench *bench = *state;

    begin_doubtful(bench);
    write_as(bench, "svg");
    assert_has(bench, ">lost: 3 stacks");
    assert_has(bench, "(46.2%) is estimated");
    assert_has(bench, "(26.9%) lacks its outer frames");
    assert_has(bench, ">f&lt;a;b&gt;?</text>");
    assert_has(bench, "<title>futex\n~");
}

static void svg_states_what_it_leaves_out(void **state)
{
    struct bench *bench = *state;
    char name[16];

    fake_begin(bench->fake, NS_PER_S);
    for (int i = 1; i <= SVG_MAX_FRAMES / 2; i++) {
        snprintf(name, sizeof(name), "t%d", i);
        add_named(bench->fake, i, name);
        fake_wait(bench->fake, REASON_UNKNOWN, NULL, i <= 5 ? 1000 : 1);
    }
    write_as(bench, "svg");
    assert_int_equal(count_of(bench, "data-ns="), 11);
    assert_has(bench, ">19990 frames shorter than");
}

static void metrics_mark_what_is_doubtful(void **state)
{
    struct bench *bench = *state;

    begin_doubtful(bench);
    write_as(bench, "prometheus");
    assert_has(bench, "perftop_lost_total{what=\"stacks\"} 3\n");
    assert_has(bench, "wait_estimated_seconds_total{command=\" =a\\\"?\"} 0.000002400\n");
    assert_has(bench, "events_total{cgroup=\"/\",event=\"cycles\"} 20\n");
    assert_has(bench, "uncounted_seconds_total{cgroup=\"/\",event=\"cycles\"} 0.000002000\n");
    assert_int_equal(count_of(bench, "events_total{cgroup=\"/\",event=\"instructions\""), 0);
}

static void a_late_stack_explains_no_more_than_was_unexplained(void **state)
{
    struct bench *bench = *state;

    fake_begin(bench->fake, NS_PER_S);
    add_named(bench->fake, 7, "a\xfe");
    fake_wait(bench->fake, REASON_UNKNOWN, NULL, NS_PER_S);
    write_as(bench, "prometheus");
    assert_int_equal(count_of(bench, "reason="), 0);

    fake_begin(bench->fake, NS_PER_S);
    add_named(bench->fake, 7, "a\xff");
    fake_wait(bench->fake, REASON_DISK, fake_stack(bench->fake, "f", ""), NS_PER_S)->earlier_ns =
        5 * NS_PER_S;
    write_as(bench, "prometheus");
    assert_has(bench, "{command=\"a?\",state=\"blocked\"} 2.000000000\n");
    assert_has(bench, "{command=\"a?\",reason=\"disk\",state=\"blocked\"} 2.000000000\n");
}

static void a_moved_thread_is_charged_where_it_was(void **state)
{
    struct bench *bench = *state;

    fake_begin(bench->fake, NS_PER_S);
    fake_cgroup(bench->fake, 2, FAKE_ROOT_CGROUP, "/shop");
    add_named(bench->fake, 7, "a");
    fake_run(bench->fake, 3);
    fake_move(bench->fake, 2);
    fake_run(bench->fake, 4);
    write_as(bench, "prometheus");
    assert_has(bench, "{cgroup=\"/\",state=\"run\"} 0.000000003\n");
    assert_has(bench, "{cgroup=\"/shop\",state=\"run\"} 0.000000004\n");
}

static uint64_t run_of_commands(const struct metrics *metrics)
{
    uint64_t ns = 0;

    VECTOR_FOR_EACH (group, &metrics->groups[BY_COMMAND].list)
        ns += (*group)->usage.run_ns;
    return ns;
}

static void churn_is_bounded_and_old_names_give_way(void **state)
{
    struct bench *bench = *state;
    const struct metrics *metrics = &bench->formatter.metrics;
    char name[32];

    for (int round = 0; round < 12; round++) {
        fake_begin(bench->fake, METRICS_ABSENT_NS / 2);
        add_named(bench->fake, 1, "steady");
        fake_run(bench->fake, NS_PER_S);
        for (int i = 2; i <= 600; i++) {
            snprintf(name, sizeof(name), "job-%d-%d", round, i);
            fake_cgroup(bench->fake, i, FAKE_ROOT_CGROUP, name);
            fake_process(bench->fake, i, name)->cgroup_id = i;
            fake_thread(bench->fake, i, name);
            fake_run(bench->fake, 1);
        }
        write_as(bench, "prometheus");
        FOR_EACH (groups, metrics->groups, GROUPING_COUNT)
            assert_int_equal(groups->by_name.count, METRICS_MAX_GROUPS + 1);
        if (round < 5)
            assert_int_equal(run_of_commands(metrics), (round + 1) * (NS_PER_S + 599));
        assert_int_equal(count_of(bench, "\"job-0-2\"") > 0, round < 2);
    }
    assert_has(bench, "{command=\"steady\",state=\"run\"} 12.000000000\n");
    assert_has(bench, "{command=\"job-10-2\",state=\"run\"} 0.000000001\n");
}

static void any_bytes_become_one_line_of_utf8(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 5000; round++) {
        char string[12] = "";

        FOR_EACH (byte, string, sizeof(string) - 1)
            *byte = (char)random_below(&seed, 256);

        char *clean = escape_clean(string);

        for (const char *at = clean; *at;) {
            uint32_t code = utf8_next(&at);

            assert_true((code >= ' ' && code <= '~') || (code >= 0xa0 && code <= 0x10ffff));
        }
        free(clean);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(csv_tells_unknown_from_zero_and_marks_estimates),
        TEST(csv_says_why),
        TEST(folded_marks_what_is_doubtful_and_keeps_the_sum),
        TEST(svg_marks_what_is_doubtful),
        TEST(svg_states_what_it_leaves_out),
        TEST(metrics_mark_what_is_doubtful),
        TEST(a_late_stack_explains_no_more_than_was_unexplained),
        TEST(a_moved_thread_is_charged_where_it_was),
        TEST(churn_is_bounded_and_old_names_give_way),
        TEST(any_bytes_become_one_line_of_utf8),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
