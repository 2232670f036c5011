// SPDX-License-Identifier: GPL-2.0-or-later
// 300 threads that each wait 15 ms for a mutex, give up, and sleep for 5 ms, again and again.
// Each line of input gets the time that they have measured in the stall so far.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define THREADS 300

static pthread_mutex_t never_free = PTHREAD_MUTEX_INITIALIZER;
static atomic_llong stalled_ns;

static long long now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void *look_up(void *none)
{
    for (;;) {
        long long began_ns = now_ns();
        long long until_ns = began_ns + 15000000;

        pthread_mutex_timedlock(&never_free,
                                &(struct timespec){until_ns / 1000000000, until_ns % 1000000000});
        stalled_ns += now_ns() - began_ns;
        usleep(5000);
    }
    return none;
}

int main(void)
{
    pthread_t thread;

    pthread_mutex_lock(&never_free);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&thread, NULL, look_up, NULL);
    do {
        printf("{\"stalled_ns\": %lld, \"now_ns\": %lld}\n", stalled_ns, now_ns());
        fflush(stdout);
    } while (getchar() != EOF);
    return 0;
}
