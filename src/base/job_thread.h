// SPDX-License-Identifier: GPL-2.0-or-later
// A function that may block for ever on a pipe, a terminal or a disk, run on a thread of its own.
//
// The thread has its creator's priority and capabilities. Only the creator calls these functions.
#pragma once

#include <pthread.h>

#include "base/channel.h"
#include "base/clock.h"

// How often to call job_thread_is_stalled().
#define JOB_THREAD_CHECK_MS 100
// The thread is stalled once it has not run for this long, while its descriptor takes no data...
#define JOB_THREAD_PATIENCE_NS (2 * NS_PER_S)
// ...or for this long in any case, since poll() cannot tell a hung disk from a busy one.
#define JOB_THREAD_DISK_PATIENCE_NS (10 * NS_PER_S)

// Set the first three, and zero the rest.
struct job_thread {
    int (*run)(void *argument, struct error *error);
    void *argument;
    int target_fd; // what it writes to; -1 for a disk

    int result; // of run(), with its error, once it is joined
    struct error error;

    pthread_t handle;
    struct channel *done; // NULL unless it is running
    bool abandoned;
    uint64_t cpu_ns;
    uint64_t progress_ns; // when cpu_ns was last seen to change
};

int job_thread_start(struct job_thread *job, const char *thread_name, struct error *error);
// Readable once run() has returned. -1 before the start, and once it is joined or abandoned.
int job_thread_fd(const struct job_thread *job);
// Returns its result.
int job_thread_join(struct job_thread *job);
bool job_thread_is_stalled(struct job_thread *job);
// Gives up on it. Neither the struct nor anything that run() uses may be freed.
void job_thread_abandon(struct job_thread *job);
// Joins it, however long that takes. Once `signal_fd` is readable, a thread that stalls is
// abandoned instead, and the answer is false.
bool job_thread_wait(struct job_thread *job, int signal_fd);
// If any was, the process must not call exit(), which would block in flushing the stuck stream.
bool job_thread_any_abandoned(void);
