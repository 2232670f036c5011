// SPDX-License-Identifier: GPL-2.0-or-later
// Holds a lock that four workers want, in the way that each line of its input names. Each worker
// prints when it began to wait, and for how long.
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define WORKERS 4
#define HOLD_NS 200000000LL

static pthread_mutex_t conf_mu = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t log_mu = PTHREAD_MUTEX_INITIALIZER;
static sem_t requests;
static char line[32];

static long long now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

APART static void serve(void)
{
    long long start_ns = now_ns();

    pthread_mutex_lock(&conf_mu);

    long long ns = now_ns() - start_ns;
    pthread_mutex_unlock(&conf_mu);
    printf("{\"tid\": %d, \"start_ns\": %lld, \"ns\": %lld}\n", gettid(), start_ns, ns);
}

static void *work(void *unused)
{
    while (!sem_wait(&requests))
        serve();
    return unused;
}

APART static int fetch_config(void)
{
    return usleep(HOLD_NS / 1000) + 1;
}

static void *invert(void *unused)
{
    pthread_mutex_lock(&log_mu);
    sem_post(unused);
    pthread_mutex_lock(&conf_mu);
    return NULL;
}

static void deadlock(void)
{
    pthread_t thread;
    sem_t taken;

    sem_init(&taken, 0, 0);
    pthread_create(&thread, NULL, invert, &taken);
    sem_wait(&taken);
    pthread_mutex_lock(&log_mu);
}

APART static void hold(void)
{
    pthread_mutex_lock(&conf_mu);
    if (!strcmp(line, "deadlock\n"))
        deadlock();
    for (int i = 0; i < WORKERS; i++)
        sem_post(&requests);
    if (!strcmp(line, "sleep\n"))
        fetch_config();
    else if (!strcmp(line, "run\n"))
        for (long long end_ns = now_ns() + HOLD_NS; now_ns() < end_ns;)
            continue;
    else if (!fgets(line, sizeof(line), stdin))
        _exit(0);
    pthread_mutex_unlock(&conf_mu);
    line[0] = '\0';
}

int main(void)
{
    pthread_t thread;

    setvbuf(stdout, NULL, _IOLBF, 0);
    sem_init(&requests, 0, 0);
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&thread, NULL, work, NULL);
    puts("{}");
    while (fgets(line, sizeof(line), stdin))
        hold();
}
