// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/worker.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"

// Among hundreds of runnable threads a fair share is too little to drain the rings in time. The
// budget, not the priority, is what limits the CPU that these threads use.
#define WORKER_NICE (-20)

int worker_explain(int code, struct error *error)
{
    return error_set(error, code, "cannot start collecting: %s; raise the limit with ulimit -H%c",
                     strerror(-code), code == -EMFILE ? 'n' : 'u');
}

void worker_introduce(const char *name)
{
    pthread_setname_np(pthread_self(), name);
    setpriority(PRIO_PROCESS, gettid(), WORKER_NICE);
}

int doorbell_open(void)
{
    int doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    return doorbell < 0 ? -errno : doorbell;
}

void doorbell_ring(int doorbell)
{
    eventfd_write(doorbell, 1);
}

void doorbell_answer(int doorbell)
{
    eventfd_t rings;

    eventfd_read(doorbell, &rings);
}

void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;

    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns + clock_offsets.monotonic_ns);

    return pthread_cond_timedwait(condition, lock, &deadline) != ETIMEDOUT;
}
