// SPDX-License-Identifier: GPL-2.0-or-later
// Kills stay in the header after their processes have left the table.
#include <stdio.h>

#include "analysis/totals/total.h"
#include "tests/screen/screen.h"

static const struct ending oom = {.signal = SIGKILL, .oom = true};
static const struct ending killed = {.signal = SIGKILL};

// An interval at whose end `count` processes of one command end.
static const struct interval *stage(struct fake *fake, uint64_t seconds, const char *comm,
                                    struct ending ending, int count)
{
    static pid_t pid = 9000;

    ending.realtime_ns = fake_begin(fake, seconds * NS_PER_S)->end_realtime_ns;
    ending.limit = ending.oom ? fake_text(fake, "memory.max 32M\t/shop") : NULL;
    fake_process(fake, 1, "init");
    fake_thread(fake, 1, "init");
    for (; count; count--, pid++) {
        struct process *process = fake_process(fake, pid, comm);
        struct thread *thread = fake_thread(fake, pid, comm);

        process->exited = thread->exited = true;
        process->ending = ending;
        thread->state = 'X';
    }
    return fake_end(fake);
}

static void show(struct screen *screen, const struct interval *interval)
{
    ui_show(screen->ui, interval, &screen->position);
    interval_unref(interval);
    screen_resize(screen, 120, 30);
}

static void watch(struct screen *screen, uint64_t seconds, const char *comm, struct ending ending,
                  int count)
{
    const struct interval *interval = stage(screen->fake, seconds, comm, ending, count);

    ui_note_interval(screen->ui, interval);
    show(screen, interval);
}

static void pass(struct screen *screen, uint64_t seconds)
{
    watch(screen, seconds, NULL, killed, 0);
}

static void oom_kills_are_counted_and_stay_for_ten_minutes(void **state)
{
    watch(*state, 1, "leaky", oom, 1);
    assert_shows(*state, "leaky OOM-killed at ");
    pass(*state, 500);
    watch(*state, 1, "leaky", oom, 1);
    pass(*state, 599);
    assert_shows(*state, "leaky OOM-killed 2 times, last at ");
    assert_shows(*state, ", memory.max 32M of /shop");
    pass(*state, 2);
    assert_lacks(*state, "leaky");
}

static void other_kills_show_only_once_they_recur(void **state)
{
    watch(*state, 1, "pool", killed, 8);
    pass(*state, 1);
    assert_lacks(*state, "pool");
    watch(*state, 1, "pool", killed, 1);
    pass(*state, 1);
    assert_shows(*state, "pool killed by SIGKILL 9 times");
}

static void ordinary_ends_never_show(void **state)
{
    for (int i = 0; i < 3; i++) {
        watch(*state, 1, "yes", (struct ending){.signal = SIGPIPE}, 1);
        watch(*state, 1, "grep", (struct ending){.code = 1}, 1);
    }
    pass(*state, 1);
    assert_lacks(*state, " times");
}

static void an_oom_kill_outlasts_a_flood_of_later_kills(void **state)
{
    watch(*state, 1, "leaky", oom, 1);
    for (int i = 0; i < 400; i++) {
        char comm[16];

        snprintf(comm, sizeof(comm), "job%d", i / 2);
        watch(*state, 1, comm, killed, 1);
    }
    assert_shows(*state, "leaky OOM-killed at ");
    assert_shows(*state, "job199 killed by SIGKILL 2 times");
}

static void a_total_counts_the_kills_that_it_has_folded(void **state)
{
    struct screen *screen = *state;
    struct total *total = total_create_within(2, TOTAL_MAX_DETAILS);

    for (int i = 0; i < 20; i++) {
        const struct interval *interval =
            stage(screen->fake, 1, "leaky", i % 2 ? oom : (struct ending){.code = 1}, 1);

        total_add(total, interval);
        interval_unref(interval);
    }
    screen->position.total = true;
    show(screen, total_interval(total));
    total_destroy(total);
    assert_shows(screen, "leaky OOM-killed 10 times");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCREEN_TEST(oom_kills_are_counted_and_stay_for_ten_minutes),
        SCREEN_TEST(other_kills_show_only_once_they_recur),
        SCREEN_TEST(ordinary_ends_never_show),
        SCREEN_TEST(an_oom_kill_outlasts_a_flood_of_later_kills),
        SCREEN_TEST(a_total_counts_the_kills_that_it_has_folded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
