// SPDX-License-Identifier: GPL-2.0-or-later
// A machine whose threads, cgroups and wakers never repeat: its total stays bounded, loses no time,
// and is the same live and replayed.
#include <string.h>

#include "analysis/rollup.h"
#include "analysis/totals/total.h"
#include "base/mem.h"
#include "snapshot/history.h"
#include "tests/unit/fake.h"
#include "tests/unit/fake_dump.h"
#include "tests/unit/unit.h"

#define ROUNDS 24
#define BATCH 500
#define SERVERS 40
#define WAKERS 150
#define ELAPSED_NS 1000000
#define JOBS_CGROUP 2

static const struct interval *next_round(struct fake *fake, unsigned round, uint64_t *seed)
{
    fake_begin(fake, ELAPSED_NS);
    fake_cgroup(fake, JOBS_CGROUP, FAKE_ROOT_CGROUP, "/jobs");
    fake_process(fake, 10, "server");
    fake_thread(fake, 10, "sleeper");
    fake_open_wait(fake, REASON_LOCK, fake_stack(fake, "main;hang", ""), ELAPSED_NS);
    for (pid_t tid = 11; tid < 11 + SERVERS; tid++) {
        fake_thread(fake, tid, "server");
        fake_wait(fake, REASON_SOCKET, NULL, ELAPSED_NS)->cause.idle = true;
        for (unsigned i = 0; i < WAKERS; i++)
            fake_peer(fake, PEER_WAKER, 5, (pid_t)(100000 + round * WAKERS + i), "client",
                      1 + random_below(seed, 5000));
    }
    // Time without a reason is no stall.
    fake_thread(fake, 11 + SERVERS, "unexplained");
    fake_open_wait(fake, REASON_UNKNOWN, NULL, ELAPSED_NS);
    for (unsigned i = 0; i < BATCH; i++) {
        pid_t pid = (pid_t)(1000 + round * BATCH + i);

        fake_cgroup(fake, pid, JOBS_CGROUP, "/jobs/one");
        fake_process(fake, pid, "job")->cgroup_id = pid;
        fake_thread(fake, pid, "job");
        fake_run(fake, ELAPSED_NS / 2);
        fake_wait(fake, REASON_DISK, NULL, ELAPSED_NS / 2);
    }
    return fake_end(fake);
}

static void assert_bounded_and_whole(const struct interval *total)
{
    struct cgroup_sum *sums = cgroup_sums_create(total);
    const struct usage *jobs =
        &sums[interval_find_cgroup(total, JOBS_CGROUP) - total->cgroups].usage;
    size_t job_count = 0, peer_count = 0;

    for (size_t i = 1; i < total->process_count; i++)
        job_count += MAX(total->processes[i].folded_count, 1);
    FOR_EACH (thread, total->processes->threads, total->processes->thread_count)
        peer_count += thread->peer_count;
    assert_int_equal(job_count, ROUNDS * BATCH);
    assert_int_equal(jobs->run_ns, (uint64_t)ROUNDS * BATCH * ELAPSED_NS / 2);
    assert_int_equal(jobs->blocked_ns, jobs->run_ns);
    assert_in_range(total->process_count, BATCH, TOTAL_MAX_ABSENT);
    assert_in_range(total->cgroup_count, BATCH, 2 + BATCH + TOTAL_MAX_ABSENT_CGROUPS);
    assert_in_range(peer_count, TOTAL_MAX_DETAILS / 4, TOTAL_MAX_DETAILS);
    assert_int_equal(total->processes->threads->waits->ns, ROUNDS * ELAPSED_NS);
    assert_non_null(total->processes->threads->waits->cause.stack);
    assert_int_equal(total->note_count, 3);
    free(sums);
}

static void churn_is_folded_alike_live_and_replayed(void **state)
{
    struct fake *fake = fake_create("");
    struct history *history = history_create(fake_session(fake), SIZE_MAX);
    struct source *source = history_source(history);
    struct total *total = total_create();
    const struct interval *replayed = NULL;
    uint64_t seed = 1;

    (void)state;
    for (unsigned round = 0; round < ROUNDS; round++) {
        const struct interval *interval = next_round(fake, round, &seed);

        total_add(total, interval);
        assert_int_equal(history_append(history, interval, NULL), 0);
        assert_float_equal(source->ops->activity(source, round)->stalled, 1 + BATCH / 2.0, 0.01);
        interval_unref(interval);
    }
    assert_int_equal(source->ops->total(source, source->ops->range(source), &replayed, NULL), 0);
    // Now as the decoder has worked them out, which does not visit the sleeper.
    for (unsigned round = 0; round < ROUNDS; round++) {
        assert_float_equal(source->ops->activity(source, round)->stalled, 1 + BATCH / 2.0, 0.01);
        assert_float_equal(source->ops->activity(source, round)->runnable, BATCH / 2.0, 0.01);
    }

    const struct interval *live = total_interval(total);

    assert_bounded_and_whole(live);
    assert_intervals_equal(live, replayed);
    interval_unref(live);
    interval_unref(replayed);
    total_destroy(total);
    history_destroy(history);
    fake_destroy(fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(churn_is_folded_alike_live_and_replayed)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
