// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/workers.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/background.h"
#include "base/channel.h"
#include "base/clock.h"
#include "base/mem.h"
#include "symbols/files/file.h"

#define DEFAULT_LIMIT 4
#define MAX_WORKERS 8
#define MAX_JOBS 1024
#define LONG_JOB_NS (100 * NS_PER_MS)

struct workers {
    struct channel *jobs;     // NULL until the first; a NULL job ends a thread
    struct channel *finished; // holds one message if any job has finished since the last was taken
    atomic_uint unfinished;
    atomic_uint_fast64_t progress_ns; // when a job last began, or a thread was added
    atomic_bool stopping;
    int nice;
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

    workers->nice = getpriority(PRIO_PROCESS, 0);
    workers->limit = limit ? MIN(limit, MAX_WORKERS) : default_limit();
    return workers;
}

void workers_destroy(struct workers *workers)
{
    struct worker_job *none = NULL;

    workers->stopping = true;
    for (unsigned i = 0; i < workers->count; i++)
        channel_send(workers->jobs, &none);
    FOR_EACH (thread, workers->threads, workers->count)
        pthread_join(*thread, NULL);
    channel_destroy(workers->jobs, NULL);
    channel_destroy(workers->finished, NULL);
    free(workers);
}

static void run(struct workers *workers, struct worker_job *job)
{
    workers->progress_ns = clock_now_ns();
    job->run(job);
    workers->unfinished--;
    atomic_store_explicit(&job->done, true, memory_order_release);
    channel_send(workers->finished, "");
}

static void *work(void *context)
{
    struct workers *workers = context;
    struct worker_job *job;

    setpriority(PRIO_PROCESS, 0, workers->nice);
    pthread_setname_np(pthread_self(), "perftop-symbols");
    file_cancel_reads_on(&workers->stopping);
    while (channel_receive_by(workers->jobs, &job, CHANNEL_NO_DEADLINE) && !workers->stopping)
        run(workers, job);
    return NULL;
}

static void add_thread(struct workers *workers)
{
    workers->progress_ns = clock_now_ns();
    if (!background_start(&workers->threads[workers->count], work, workers))
        workers->count++;
}

bool workers_submit(struct workers *workers, struct worker_job *job)
{
    if ((!workers->jobs && channel_create(sizeof(void *), MAX_JOBS, &workers->jobs, NULL)) ||
        (!workers->finished && channel_create(1, 1, &workers->finished, NULL)) ||
        workers->unfinished >= MAX_JOBS - MAX_WORKERS)
        return false;
    if (++workers->unfinished > workers->count && workers->count < workers->limit)
        add_thread(workers);
    if (workers->count)
        channel_send(workers->jobs, &job);
    else
        run(workers, job);
    return true;
}

void workers_poll(struct workers *workers)
{
    if (workers->unfinished > workers->count && workers->count < MAX_WORKERS &&
        clock_now_ns() > workers->progress_ns + LONG_JOB_NS)
        add_thread(workers);
}

void workers_wait(struct workers *workers, const struct worker_job *job)
{
    char message;

    while (!worker_job_is_done(job))
        channel_receive_by(workers->finished, &message, CHANNEL_NO_DEADLINE);
}
