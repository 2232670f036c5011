// SPDX-License-Identifier: GPL-2.0-or-later
// buckets STEP_MS HOLDERS: 700 busy threads and 100 mutexes. For each mutex a "seeker" tries to
// lock it for three steps, and sleeps for one. The others sleep for four steps at a time. The main
// thread holds all the mutexes, or with HOLDERS 1, each has a "holder" among the sleepers.
// For each line it prints the time, and how long the seekers have been in their locks.
#include "workload.h"

#define BUCKETS 100
#define SLEEPERS 600

static pthread_mutex_t buckets[BUCKETS];
static pthread_barrier_t started;
static _Atomic uint64_t locked_ns;
static uint64_t step_ns;

static void *seek(void *bucket)
{
    set_name("seeker");
    pthread_barrier_wait(&started);
    for (;;) {
        uint64_t start_ns = now_ns();
        uint64_t end_ns = realtime_ns() + 3 * step_ns;
        struct timespec end = {(time_t)(end_ns / SECOND), (long)(end_ns % SECOND)};

        require(pthread_mutex_timedlock(bucket, &end), "a lock to time out");
        locked_ns += now_ns() - start_ns;
        sleep_for(step_ns);
    }
    return NULL;
}

static void *tick(void *none)
{
    pthread_barrier_wait(&started);
    for (;;)
        sleep_for(4 * step_ns);
    return none;
}

// Its stack differs from the other sleepers', as that of a sleep under a lock would.
static void *hold(void *bucket)
{
    set_name("holder");
    pthread_mutex_lock(bucket);
    return tick(NULL);
}

int main(int argc, char **argv)
{
    bool has_holders = number_argument(argc, argv, 2);

    step_ns = (uint64_t)number_argument(argc, argv, 1) * MS;
    pthread_barrier_init(&started, NULL, BUCKETS + SLEEPERS + 1);
    for (int i = 0; i < BUCKETS; i++) {
        if (!has_holders)
            pthread_mutex_lock(&buckets[i]);
        start_thread(has_holders ? hold : tick, &buckets[i]);
        start_thread(seek, &buckets[i]);
    }
    for (int i = BUCKETS; i < SLEEPERS; i++)
        start_thread(tick, NULL);
    pthread_barrier_wait(&started);
    for (;;) {
        report("\"now_ns\": %" PRIu64 ", \"locked_ns\": %" PRIu64, now_ns(), (uint64_t)locked_ns);
        await_line();
    }
}
