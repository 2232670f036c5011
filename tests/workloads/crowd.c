// SPDX-License-Identifier: GPL-2.0-or-later
// crowd THREADS HZ: that many threads, which each wake HZ times a second; with 0, never.
#include <unistd.h>

#include "workload.h"

#define STACK_BYTES ((size_t)64 * 1024)

static pthread_barrier_t started;
static long threads;
static long hz;

static FRAME void *idle(void *number)
{
    pthread_barrier_wait(&started);
    while (!hz)
        pause();
    // Spread over the period, as independent timers would be.
    sleep_for(SECOND / hz * (uint64_t)(long)number / threads);
    for (;;)
        sleep_for(SECOND / hz);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_attr_t attributes;

    threads = number_argument(argc, argv, 1);
    hz = number_argument(argc, argv, 2);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_barrier_init(&started, NULL, threads + 1);
    for (long i = 0; i < threads; i++) {
        pthread_t thread;

        require(pthread_create(&thread, &attributes, idle, (void *)i) == 0, "pthread_create");
    }
    pthread_barrier_wait(&started);
    report_ready_and_wait();
    for (;;)
        await_line();
}
