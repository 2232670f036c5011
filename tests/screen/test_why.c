// SPDX-License-Identifier: GPL-2.0-or-later
// What the screen says about why threads wait, and who is behind it.
#include <string.h>

#include "base/mem.h"
#include "tests/screen/screen.h"

#define MS NS_PER_MS
#define LOCKING ";pthread_mutex_lock;lll_mutex_lock_optimized;__lll_lock_wait;futex_wait"

static struct wait *wait_on(struct fake *fake, enum reason reason, const char *frames,
                            const char *object)
{
    struct wait *wait =
        fake_open_wait(fake, reason, fake_stack(fake, frames, "do_futex"), NS_PER_S);

    wait->cause.object = object ? fake_text(fake, object) : NULL;
    wait->cause.idle = reason == REASON_SLEEP || reason == REASON_CONDITION;
    return wait;
}

static void add_runner(struct fake *fake, pid_t pid, const char *comm, uint64_t ms)
{
    fake_process(fake, pid, comm);
    fake_thread(fake, pid, comm);
    fake_run(fake, ms * MS);
}

// The holder sleeps at the same stack as four idle threads.
static void show_contention(struct screen *screen)
{
    struct fake *fake = screen->fake;
    pid_t tid = 100;

    fake_begin(fake, NS_PER_S);
    add_runner(fake, 50, "spinner", 1000);
    fake_process(fake, tid, "orders");
    for (; tid < 105; tid++) {
        fake_thread(fake, tid, "refresher");
        wait_on(fake, REASON_SLEEP, "serve;refresh;usleep;__nanosleep", NULL);
    }
    for (; tid < 120; tid++) {
        fake_thread(fake, tid, "worker");
        wait_on(fake, REASON_LOCK, "serve;cache_lookup" LOCKING, "cache_mutex")->cause.holder =
            tid % 2 ? 102 : 0;
    }
    for (; tid < 150; tid++) {
        fake_thread(fake, tid, "pool");
        wait_on(fake, REASON_CONDITION, "wait_for_job;pthread_cond_wait", tid % 2 ? "0x1" : "0x2");
    }
    screen_show(screen);
}

static void a_lock_comes_first_and_its_holder_is_one_key_away(void **state)
{
    show_contention(*state);
    assert_selected(*state, "1500 - lock cache_mutex, holder in refresh, at least 2s");
    assert_shows(*state, "0.0 - running");
    assert_shows(*state, "15 threads lock cache_mutex serve > cache_lookup > pthread_mutex_lock");
    assert_shows(*state, "30 idle condition wait_for_job");
    assert_lacks(*state, "lll_");
    screen_type(*state, "o");
    assert_shows(*state, "refresher (102) holds cache_mutex");
    assert_shows(*state, "user refresh");
}

static void idle_threads_fold_and_hide_but_a_holder_does_not(void **state)
{
    show_contention(*state);
    screen_type(*state, "\n");
    assert_selected(*state, "102 refresher");
    assert_selected(*state, "holds cache_mutex, in refresh");
    screen_resize(*state, 120, 40);
    assert_shows(*state, "30 idle threads");
    assert_shows(*state, "4 idle threads");
    screen_type(*state, "i");
    assert_shows(*state, "34 idle hidden 1/16");
    assert_selected(*state, "102 refresher");
    screen_type(*state, "i");
    screen_press(*state, INPUT_END);
    screen_type(*state, "\n");
    assert_shows(*state, "1/30");
}

static void the_waits_view_leads_to_the_threads(void **state)
{
    show_contention(*state);
    screen_type(*state, "\t\t\t");
    assert_selected(*state, "15s 15 threads lock cache_mutex orders:");
    screen_type(*state, "\n");
    assert_shows(*state, "1/15");
    assert_lacks(*state, "refresher");
}

static void a_deadlock_outranks_longer_stalls(void **state)
{
    struct screen *screen = *state;
    struct fake *fake = screen->fake;

    shop_begin(fake, 200);
    for (pid_t tid = 5008; tid < 5012; tid++) {
        fake_thread(fake, tid, "writer");
        wait_on(fake, REASON_DISK, "write", "/a");
    }
    fake_process(fake, 6000, "ledger");
    fake_thread(fake, 6000, "transfer");
    wait_on(fake, REASON_LOCK, "transfer" LOCKING, "ledger_mu")->cause.holder = 6001;
    fake_thread(fake, 6001, "audit");
    wait_on(fake, REASON_LOCK, "audit" LOCKING, "accounts_mu")->cause.holder = 6000;
    fake_deadlock(fake, 6000, "ledger_mu", 6001, "accounts_mu");
    screen_show(screen);
    assert_selected(screen, "DEADLOCK ledger_mu <-> accounts_mu, at least ");
    assert_shows(screen, "6000 waits for ledger_mu, held by 6001;");
    screen_resize(screen, 80, 24);
    assert_shows(screen, "held by 6000");
    screen_type(screen, "i");
    assert_selected(screen, "DEADLOCK ledger_mu <-> accounts_mu");
    screen_type(screen, "\t");
    assert_selected(screen, "DEADLOCK");
}

static void files_limits_and_neighbours_are_named(void **state)
{
    struct screen *screen = *state;
    struct fake *fake = screen->fake;
    const struct text *file = fake_text(fake, "/data/appendonly.aof");

    fake_begin(fake, NS_PER_S);
    add_runner(fake, 1, "redis", 100);
    fake_wait(fake, REASON_DISK, fake_stack(fake, "flush", "vfs_fsync;a"), 600 * MS)->cause.object =
        file;
    fake_wait(fake, REASON_DISK, fake_stack(fake, "flush", "vfs_fsync;b"), 300 * MS)->cause.object =
        file;
    add_runner(fake, 2, "ffmpeg", 200);
    fake_wait(fake, REASON_THROTTLED, NULL, 800 * MS)->cause.object = fake_text(fake, "/batch");
    add_runner(fake, 3, "gzip", 500);
    fake_wait(fake, REASON_PREEMPTED, NULL, 500 * MS);
    fake_peer(fake, PEER_PREEMPTOR, 70, 70, "xz", 200 * MS);
    fake_peer(fake, PEER_PREEMPTOR, 71, 71, "tar", 150 * MS);
    fake_peer(fake, PEER_PREEMPTOR, 72, 72, "tar", 150 * MS);
    add_runner(fake, 4, "mystery", 0);
    fake_wait(fake, REASON_UNKNOWN, NULL, NS_PER_S);
    add_runner(fake, 5, "cat", 0);
    fake_wait(fake, REASON_PIPE, NULL, 400 * MS)->cause.object = fake_text(fake, "pipe:[77]");
    screen_show(screen);
    assert_shows(screen, "- pipe [77]");
    assert_selected(screen, " 90.0 - disk sync appendonly.aof");
    assert_shows(screen, "900ms 1 thread disk sync appendonly.aof");
    assert_shows(screen, "throttled by /batch");
    assert_shows(screen, "preempted by tar");
    screen_type(screen, "i");
    assert_shows(screen, "~0.0 - blocked [no stack]");
    screen_type(screen, "/cat\n");
    screen_type(screen, "s\n");
    assert_shows(screen, "pipe [77]");
    assert_lacks(screen, "pipe:");
}

static void a_waker_outside_the_filter_is_shown_and_offered(void **state)
{
    struct screen *screen = *state;
    struct fake *fake = screen->fake;
    const struct stack *reading = fake_stack(fake, "take;read", "");

    fake_begin(fake, NS_PER_S)->filter = fake_text(fake, "pid 1");
    add_runner(fake, 1, "consumer", 0);
    fake_wait(fake, REASON_PIPE, reading, NS_PER_S);
    fake_peer(fake, PEER_WAKER, 0, 0, "timer interrupt", 100 * MS)->waited = reading;
    fake_peer(fake, PEER_WAKER, 8, 8, "earlier", 0)->waited = reading;

    struct peer *peer = fake_peer(fake, PEER_WAKER, 9, 10, "slow", 900 * MS);
    peer->waited = reading;
    peer->stack = fake_stack(fake, "hand_over;write", "");
    screen_show(screen);
    assert_shows(screen, "woken by slow (10) 900ms, timer interrupt 100ms");
    assert_lacks(screen, "earlier");
    screen_type(screen, "o");
    assert_shows(screen, "user hand_over");
    assert_shows(screen, "outside the filter");
    screen_type(screen, "+");
    assert_int_equal(screen->request.action, ACTION_WIDEN);
    assert_string_equal(screen->request.text, "9");
}

static void commands_group_with_their_exited_processes(void **state)
{
    struct screen *screen = *state;

    fake_begin(screen->fake, NS_PER_S);
    for (pid_t pid = 1; pid <= 6; pid++) {
        struct process *process = fake_process(screen->fake, pid, "cc1");

        process->exited = true;
        process->folded_count = pid == 1 ? 40 : 0;
        fake_thread(screen->fake, pid, "cc1")->exited = true;
        fake_run(screen->fake, 150 * MS);
    }
    screen_show(screen);
    screen_type(screen, "g");
    assert_selected(screen, "cc1 (45 exited)");
    assert_selected(screen, " 90.0 ");
    assert_shows(screen, "processes 45 exited");
    screen_type(screen, "\n");
    assert_shows(screen, "1/6");
}

static void narrow_rows_of_different_stacks_differ(void **state)
{
    struct screen *screen = *state;

    fake_begin(screen->fake, NS_PER_S);
    fake_process(screen->fake, 1, "p");
    fake_thread(screen->fake, 1, "t");
    wait_on(screen->fake, REASON_LOCK, "main;buy;one_shared_layer;another_layer;get" LOCKING, "m");
    fake_thread(screen->fake, 2, "t");
    wait_on(screen->fake, REASON_LOCK, "main;sell;one_shared_layer;another_layer;get" LOCKING, "m");
    screen_show(screen);
    screen_resize(screen, 62, 24);
    assert_shows(screen, "buy > ... > get");
    assert_shows(screen, "sell > ... > get");
}

static void latency_has_counts_quantiles_and_bars(void **state)
{
    static const struct latency latency = {
        .blocked = {.longest_ns = 7000, .buckets = {[1] = 150, [2] = 49, [6] = 1}}};
    struct screen *screen = *state;

    fake_begin(screen->fake, NS_PER_S);
    fake_process(screen->fake, 1, "p");
    fake_thread(screen->fake, 1, "t")->latency = &latency;
    fake_thread(screen->fake, 2, "t")->latency = &latency;
    screen_show(screen);
    screen_type(screen, "l");
    assert_shows(screen, "queued count 0");
    assert_shows(screen, "blocked count 400 p50 ~1.");
    assert_shows(screen, "longest 7us");
    assert_shows(screen, "from 1.02us 398 ####");
}

static int compare_lengths(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static unsigned bucket_of(uint64_t ns)
{
    unsigned bucket = 0;

    while (bucket + 1 < HISTOGRAM_BUCKETS && ns >= histogram_bucket_start_ns(bucket + 1))
        bucket++;
    return bucket;
}

static void a_quantile_is_in_the_bucket_of_the_true_one(void **state)
{
    uint64_t seed = 1;

    (void)state;
    assert_true(histogram_quantile_ns(&(struct histogram){0}, 0.5) == UNKNOWN);
    for (int round = 0; round < 2000; round++) {
        struct histogram histogram = {0};
        uint64_t lengths[200];
        size_t count = 1 + random_below(&seed, ARRAY_LEN(lengths));
        size_t eighths = 1 + random_below(&seed, 8);

        FOR_EACH (ns, lengths, count) {
            *ns = random_next(&seed) >> (26 + random_below(&seed, 36));
            histogram.buckets[bucket_of(*ns)]++;
            histogram.longest_ns = MAX(histogram.longest_ns, *ns);
        }
        qsort(lengths, count, sizeof(*lengths), compare_lengths);

        uint64_t quantile_ns = histogram_quantile_ns(&histogram, (double)eighths / 8);
        assert_int_equal(histogram_count(&histogram), count);
        assert_int_equal(bucket_of(quantile_ns), bucket_of(lengths[(count * eighths + 7) / 8 - 1]));
        assert_true(quantile_ns <= histogram.longest_ns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCREEN_TEST(a_lock_comes_first_and_its_holder_is_one_key_away),
        SCREEN_TEST(idle_threads_fold_and_hide_but_a_holder_does_not),
        SCREEN_TEST(the_waits_view_leads_to_the_threads),
        SCREEN_TEST(a_deadlock_outranks_longer_stalls),
        SCREEN_TEST(files_limits_and_neighbours_are_named),
        SCREEN_TEST(a_waker_outside_the_filter_is_shown_and_offered),
        SCREEN_TEST(commands_group_with_their_exited_processes),
        SCREEN_TEST(narrow_rows_of_different_stacks_differ),
        SCREEN_TEST(latency_has_counts_quantiles_and_bars),
        cmocka_unit_test(a_quantile_is_in_the_bucket_of_the_true_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
