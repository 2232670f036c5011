// SPDX-License-Identifier: GPL-2.0-or-later
#include <string.h>

#include "base/clock.h"
#include "report/diff.h"
#include "tests/unit/fake.h"
#include "tests/unit/unit.h"

#define MS NS_PER_MS

struct pair {
    struct fake *fakes[DIFF_SIDES];
    const struct interval *totals[DIFF_SIDES];
    struct diff diff;
};

static void add_process(struct fake *fake, pid_t pid, const char *comm, uint64_t run_ns)
{
    fake_process(fake, pid, comm);
    fake_thread(fake, pid, comm);
    fake_run(fake, run_ns);
}

// The new span is twice as long, has other pids, and counts another event.
static struct pair compare(uint64_t lost_threads)
{
    struct fake *old = fake_create("cycles"), *new = fake_create("page-faults");
    struct pair pair = {.fakes = {old, new}};

    fake_begin(old, 1000 * MS)->lost.threads = lost_threads;
    add_process(old, 10, "orders", 700 * MS);
    fake_usage(old)->counts[0].raw = 90;
    fake_wait(old, REASON_DISK, NULL, 300 * MS);
    add_process(old, 11, "cron", 10 * MS);
    pair.totals[DIFF_OLD] = fake_end(old);

    fake_begin(new, 2000 * MS);
    add_process(new, 20, "orders", 100 * MS);
    fake_wait(new, REASON_DISK, fake_stack(new, "main;flush", ""), 600 * MS);
    add_process(new, 21, "orders", 100 * MS);
    fake_wait(new, REASON_LOCK, fake_stack(new, "main;\033[2Jlock", ""), 1900 * MS);
    add_process(new, 22, "tar", 400 * MS);
    pair.totals[DIFF_NEW] = fake_end(new);
    diff_init(&pair.diff, pair.totals[DIFF_OLD], pair.totals[DIFF_NEW]);
    return pair;
}

static void release(struct pair *pair)
{
    diff_deinit(&pair->diff);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        interval_unref(pair->totals[side]);
        fake_destroy(pair->fakes[side]);
    }
}

static void assert_change(struct diff_change change, uint64_t old, uint64_t new)
{
    assert_int_equal(change.rate[DIFF_OLD], old);
    assert_int_equal(change.rate[DIFF_NEW], new);
}

static void rates_are_matched_by_name_and_ranked(void **state)
{
    struct pair pair = compare(0);
    struct diff_command **commands = pair.diff.commands.items;

    (void)state;
    assert_int_equal(pair.diff.commands.count, 3);
    assert_string_equal(commands[0]->comm->chars, "orders");
    assert_null(diff_command_status(commands[0]));
    assert_change(commands[0]->measures[DIFF_RUN], 700 * MS, 100 * MS);
    assert_change(commands[0]->measures[DIFF_STALLED], 300 * MS, 1250 * MS);
    assert_string_equal(diff_command_status(commands[1]), "new");
    assert_string_equal(diff_command_status(commands[2]), "gone");
    assert_int_equal(pair.diff.reasons.items[0]->reason, REASON_LOCK);
    assert_change(pair.diff.reasons.items[0]->change, 0, 950 * MS);
    assert_change(pair.diff.reasons.items[1]->change, 300 * MS, 300 * MS);
    assert_string_equal(diff_wait_status(pair.diff.stacks.items[0]), "new");
    release(&pair);
}

static void what_a_side_cannot_know_is_not_zero(void **state)
{
    struct pair pair = compare(1);
    struct diff_command **commands = pair.diff.commands.items;

    (void)state;
    assert_change(commands[0]->measures[DIFF_FIRST_EVENT], 90, UNKNOWN);
    assert_change(commands[0]->measures[DIFF_FIRST_EVENT + 1], UNKNOWN, 0);
    assert_change(commands[2]->measures[DIFF_RUN], UNKNOWN, 200 * MS);
    assert_null(diff_command_status(commands[2]));
    assert_change(pair.diff.stacks.items[1]->change, UNKNOWN, 300 * MS);
    assert_null(diff_wait_status(pair.diff.stacks.items[1]));
    release(&pair);
}

static void text_shows_changes_and_no_escapes(void **state)
{
    struct pair pair = compare(0);
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    (void)state;
    diff_write_text(out, &pair.diff, (const char *const[]){"a\033", "b"});
    fclose(out);
    assert_null(strchr(text, '\033'));
    assert_non_null(strstr(text, "  70.0   10.0   -60.0"));
    assert_non_null(strstr(text, "   0.0   95.0   +95.0  new  orders           lock: main > ?[2J"));
    assert_non_null(
        strstr(text, "     -   30.0       -       orders           disk: main > flush"));
    free(text);
    release(&pair);
}

static void a_brief_stall_does_not_make_idle_time_a_stall(void **state)
{
    struct pair pair = {.fakes = {fake_create(""), fake_create("")}};

    (void)state;
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        struct fake *fake = pair.fakes[side];

        fake_begin(fake, 1000 * MS);
        add_process(fake, 10, "make", 10 * MS);
        fake_wait(fake, REASON_CHILD, NULL, (1 + side) * MS)->cause.idle = false;
        fake_wait(fake, REASON_CHILD, NULL, (100 + 800 * side) * MS)->cause.idle = true;
        pair.totals[side] = fake_end(fake);
    }
    diff_init(&pair.diff, pair.totals[DIFF_OLD], pair.totals[DIFF_NEW]);
    assert_int_equal(pair.diff.reasons.count, 2);
    assert_change(pair.diff.reasons.items[0]->change, 1 * MS, 2 * MS);
    assert_change(pair.diff.reasons.items[1]->change, 100 * MS, 900 * MS);
    assert_int_equal(pair.diff.reasons.items[1]->verdict, VERDICT_IDLE);
    release(&pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rates_are_matched_by_name_and_ranked),
        cmocka_unit_test(what_a_side_cannot_know_is_not_zero),
        cmocka_unit_test(a_brief_stall_does_not_make_idle_time_a_stall),
        cmocka_unit_test(text_shows_changes_and_no_escapes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
