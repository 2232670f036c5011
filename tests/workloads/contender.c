// SPDX-License-Identifier: GPL-2.0-or-later
// contender HOLD_MS: 16 "worker" threads take turns to hold cache_mutex across a sleep, beside 30
// "pool" threads in timed waits for work that never comes.
#include "workload.h"

#define WORKERS 16
#define POOL_THREADS 30

static pthread_mutex_t cache_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t pool_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_ready = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t started;
static uint64_t hold_ns;

static FRAME void refresh(void)
{
    sleep_for(hold_ns);
}

static FRAME void cache_lookup(void)
{
    pthread_mutex_lock(&cache_mutex);
    refresh();
    pthread_mutex_unlock(&cache_mutex);
}

static void *serve(void *argument)
{
    set_name("worker");
    pthread_barrier_wait(&started);
    for (;;) {
        cache_lookup();
        // Or it would take the mutex again before the thread that it woke.
        sleep_for(200 * US);
    }
    return argument;
}

static FRAME void pool_wait_for_job(void)
{
    uint64_t deadline_ns = realtime_ns() + 250 * MS;
    struct timespec deadline = {(time_t)(deadline_ns / SECOND), (long)(deadline_ns % SECOND)};

    pthread_mutex_lock(&pool_mutex);
    // NOLINTNEXTLINE(*-spuriously-wake-up-functions,cert-con*): the caller loops.
    pthread_cond_timedwait(&job_ready, &pool_mutex, &deadline);
    pthread_mutex_unlock(&pool_mutex);
}

static void *stand_by(void *argument)
{
    set_name("pool");
    pthread_barrier_wait(&started);
    for (;;)
        pool_wait_for_job();
    return argument;
}

int main(int argc, char **argv)
{
    hold_ns = (uint64_t)number_argument(argc, argv, 1) * MS;
    pthread_barrier_init(&started, NULL, WORKERS + POOL_THREADS + 1);
    for (int i = 0; i < WORKERS + POOL_THREADS; i++)
        start_thread(i < WORKERS ? serve : stand_by, NULL);
    pthread_barrier_wait(&started);
    report_ready_and_wait();
    return 0;
}
