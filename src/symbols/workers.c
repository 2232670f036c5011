// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/workers.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>

#include "base/background.h"
#include "base/mem.h"

#define DEFAULT_LIMIT 4
#define MAX_WORKERS 64

struct workers {
    pthread_mutex_t lock; // held only to take a job, and to say that it is done
    pthread_cond_t submitted;
    pthread_cond_t finished;
    struct job *first;
    struct job *last;
    unsigned unfinished;
    bool stopping;
    unsigned limit;
    unsigned count;
    pthread_t threads[MAX_WORKERS];
};

// The lowest-numbered CPU of the same core.
static int core_of(int cpu)
{
    char text[96];

    snprintf(text, sizeof(text), "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list",
             cpu);
    FILE *file = fopen(text, "re");

    if (!file)
        return cpu;
    if (fgets(text, sizeof(text), file))
        cpu = (int)strtol(text, NULL, 10);
    fclose(file);
    return cpu;
}

static unsigned default_limit(void)
{
    cpu_set_t allowed, cores;

    CPU_ZERO(&cores);
    if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
        return DEFAULT_LIMIT;
    for (int cpu = 0; cpu < CPU_SETSIZE && CPU_COUNT(&cores) < DEFAULT_LIMIT; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            CPU_SET(core_of(cpu), &cores);
    return CPU_COUNT(&cores);
}

struct workers *workers_create(unsigned limit)
{
    struct workers *workers = NEW(struct workers);

    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->submitted, NULL);
    pthread_cond_init(&workers->finished, NULL);
    workers->limit = limit ? MIN(limit, MAX_WORKERS) : default_limit();
    return workers;
}

void workers_destroy(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->submitted);
    pthread_mutex_unlock(&workers->lock);
    FOR_EACH (thread, workers->threads, workers->count)
        pthread_join(*thread, NULL);
    pthread_cond_destroy(&workers->finished);
    pthread_cond_destroy(&workers->submitted);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}

// Called with the lock held.
static void run_first(struct workers *workers)
{
    struct job *job = workers->first;

    workers->first = job->next;
    pthread_mutex_unlock(&workers->lock);
    job->run(job);
    pthread_mutex_lock(&workers->lock);
    workers->unfinished--;
    atomic_store_explicit(&job->done, true, memory_order_release);
    pthread_cond_broadcast(&workers->finished);
}

static void *work(void *context)
{
    struct workers *workers = context;

    pthread_setname_np(pthread_self(), "perftop-symbols");
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        if (workers->first)
            run_first(workers);
        else
            pthread_cond_wait(&workers->submitted, &workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

void workers_submit(struct workers *workers, struct job *job)
{
    pthread_mutex_lock(&workers->lock);
    if (workers->first)
        workers->last->next = job;
    else
        workers->first = job;
    workers->last = job;
    if (++workers->unfinished > workers->count && workers->count < workers->limit &&
        !background_start(&workers->threads[workers->count], work, workers))
        workers->count++;
    if (!workers->count)
        run_first(workers);
    pthread_cond_signal(&workers->submitted);
    pthread_mutex_unlock(&workers->lock);
}

void workers_wait(struct workers *workers, const struct job *job)
{
    pthread_mutex_lock(&workers->lock);
    while (!job_is_done(job))
        pthread_cond_wait(&workers->finished, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
}
