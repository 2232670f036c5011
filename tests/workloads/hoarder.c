// SPDX-License-Identifier: GPL-2.0-or-later
// hoarder: at each line, the thread "hoarder" holds ledger_mutex for 200 ms, asleep in keep(). Six
// "passer" threads queue for it meanwhile, and each lets it go at once. It reports the hoarder's
// tid.

#include <unistd.h>

#include "tests/workloads/workload.h"

#define PASSERS 6

pthread_mutex_t ledger_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t held, passed;

static void *pass(void *unused)
{
    set_name("passer");
    for (;;) {
        pthread_barrier_wait(&held);
        pthread_mutex_lock(&ledger_mutex);
        pthread_mutex_unlock(&ledger_mutex);
        pthread_barrier_wait(&passed);
    }
    return unused;
}

static FRAME void keep(void)
{
    sleep_for(200 * MS);
}

static void *hoard(void *unused)
{
    set_name("hoarder");
    for (;;) {
        report("\"tid\": %d", gettid());
        await_line();
        pthread_mutex_lock(&ledger_mutex);
        pthread_barrier_wait(&held);
        keep();
        pthread_mutex_unlock(&ledger_mutex);
        pthread_barrier_wait(&passed);
    }
    return unused;
}

int main(void)
{
    pthread_barrier_init(&held, NULL, PASSERS + 1);
    pthread_barrier_init(&passed, NULL, PASSERS + 1);
    for (int i = 0; i < PASSERS; i++)
        start_thread(pass, NULL);
    join_thread(start_thread(hoard, NULL));
}
