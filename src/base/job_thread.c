// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/job_thread.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "base/background.h"
#include "base/mem.h"

static atomic_bool any_abandoned;

static void *run_task(void *argument)
{
    struct task *task = argument;
    sigset_t stops;

    // Were these blocked, a background job would write over the one that has the terminal.
    sigemptyset(&stops);
    sigaddset(&stops, SIGTTIN);
    sigaddset(&stops, SIGTTOU);
    pthread_sigmask(SIG_UNBLOCK, &stops, NULL);

    struct channel *done = task->done;
    int result = task->run(task->argument, &task->error);

    channel_send(done, &result);
    return NULL;
}

int task_start(struct task *task, const char *thread_name, struct error *error)
{
    int result = channel_create(sizeof(int), 1, &task->done, error);

    if (result)
        return result;
    result = background_start(&task->thread, run_task, task);
    if (result) {
        channel_destroy(task->done, NULL);
        task->done = NULL;
        return error_set(error, result,
                         "cannot start a thread: %s; raise the limit with ulimit -Hu",
                         strerror(-result));
    }
    pthread_setname_np(task->thread, thread_name);
    task->progress_ns = 0;
    return 0;
}

int task_fd(const struct task *task)
{
    return task->done && !task->abandoned ? channel_fd(task->done) : -1;
}

int task_join(struct task *task)
{
    pthread_join(task->thread, NULL);
    channel_receive(task->done, &task->result);
    channel_destroy(task->done, NULL);
    task->done = NULL;
    return task->result;
}

bool task_is_stalled(struct task *task)
{
    struct pollfd target = {.fd = task->target_fd, .events = POLLOUT};
    uint64_t now_ns = clock_now_ns();
    clockid_t clock;
    uint64_t cpu_ns = pthread_getcpuclockid(task->thread, &clock) ? 0 : clock_read_ns(clock);

    if (!task->progress_ns || cpu_ns != task->cpu_ns)
        task->progress_ns = now_ns;
    task->cpu_ns = cpu_ns;

    bool is_full = target.fd >= 0 && !poll(&target, 1, 0);
    return now_ns - task->progress_ns >= (is_full ? TASK_PATIENCE_NS : TASK_DISK_PATIENCE_NS);
}

void task_abandon(struct task *task)
{
    task->abandoned = true;
    any_abandoned = true;
}

bool task_wait(struct task *task, int signal_fd)
{
    struct pollfd watched[] = {{.fd = task_fd(task), .events = POLLIN},
                               {.fd = signal_fd, .events = POLLIN}};

    while (poll(watched, ARRAY_LEN(watched), -1) < 0)
        continue;
    while (poll(watched, 1, TASK_CHECK_MS) <= 0) {
        if (task_is_stalled(task)) {
            task_abandon(task);
            return false;
        }
    }
    task_join(task);
    return true;
}

bool task_any_abandoned(void)
{
    return any_abandoned;
}
