// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/job_thread.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "base/background.h"
#include "base/mem.h"

static atomic_bool any_abandoned;

static void *run_job(void *argument)
{
    struct job_thread *job = argument;
    sigset_t stops;

    // Were these blocked, a background job would write over the one that has the terminal.
    sigemptyset(&stops);
    sigaddset(&stops, SIGTTIN);
    sigaddset(&stops, SIGTTOU);
    pthread_sigmask(SIG_UNBLOCK, &stops, NULL);

    struct channel *done = job->done;
    int result = job->run(job->argument, &job->error);

    channel_send(done, &result);
    return NULL;
}

int job_thread_start(struct job_thread *job, const char *thread_name, struct error *error)
{
    int result = channel_create(sizeof(int), 1, &job->done, error);

    if (result)
        return result;
    result = background_start(&job->handle, run_job, job);
    if (result) {
        channel_destroy(job->done, NULL);
        job->done = NULL;
        return error_set(error, result,
                         "cannot start a thread: %s; raise the limit with ulimit -Hu",
                         strerror(-result));
    }
    pthread_setname_np(job->handle, thread_name);
    job->progress_ns = 0;
    return 0;
}

int job_thread_fd(const struct job_thread *job)
{
    return job->done && !job->abandoned ? channel_fd(job->done) : -1;
}

int job_thread_join(struct job_thread *job)
{
    pthread_join(job->handle, NULL);
    channel_receive(job->done, &job->result);
    channel_destroy(job->done, NULL);
    job->done = NULL;
    return job->result;
}

bool job_thread_is_stalled(struct job_thread *job)
{
    struct pollfd target = {.fd = job->target_fd, .events = POLLOUT};
    uint64_t now_ns = clock_now_ns();
    clockid_t clock;
    uint64_t cpu_ns = pthread_getcpuclockid(job->handle, &clock) ? 0 : clock_read_ns(clock);

    if (!job->progress_ns || cpu_ns != job->cpu_ns)
        job->progress_ns = now_ns;
    job->cpu_ns = cpu_ns;

    bool is_full = target.fd >= 0 && !poll(&target, 1, 0);
    return now_ns - job->progress_ns >=
           (is_full ? JOB_THREAD_PATIENCE_NS : JOB_THREAD_DISK_PATIENCE_NS);
}

void job_thread_abandon(struct job_thread *job)
{
    job->abandoned = true;
    any_abandoned = true;
}

bool job_thread_wait(struct job_thread *job, int signal_fd)
{
    struct pollfd watched[] = {{.fd = job_thread_fd(job), .events = POLLIN},
                               {.fd = signal_fd, .events = POLLIN}};

    while (poll(watched, ARRAY_LEN(watched), -1) < 0)
        continue;
    while (poll(watched, 1, JOB_THREAD_CHECK_MS) <= 0) {
        if (job_thread_is_stalled(job)) {
            job_thread_abandon(job);
            return false;
        }
    }
    job_thread_join(job);
    return true;
}

bool job_thread_any_abandoned(void)
{
    return any_abandoned;
}
