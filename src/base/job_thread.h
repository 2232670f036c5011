// SPDX-License-Identifier: GPL-2.0-or-later
// A function that may block for ever on a pipe, a terminal or a disk, run on a thread of its own.
//
// The thread has its creator's priority and capabilities. Only the creator calls these functions.
#pragma once

#include <pthread.h>

#include "base/channel.h"
#include "base/clock.h"

// How often to call task_is_stalled().
#define TASK_CHECK_MS 100
// A task is stalled once it has not run for this long, while its descriptor takes no data...
#define TASK_PATIENCE_NS (2 * NS_PER_S)
// ...or for this long in any case, since poll() cannot tell a hung disk from a busy one.
#define TASK_DISK_PATIENCE_NS (10 * NS_PER_S)

// Set the first three, and zero the rest.
struct task {
    int (*run)(void *argument, struct error *error);
    void *argument;
    int target_fd; // what it writes to; -1 for a disk

    int result; // of run(), with its error, once the task is joined
    struct error error;

    pthread_t thread;
    struct channel *done; // NULL unless it is running
    bool abandoned;
    uint64_t cpu_ns;
    uint64_t progress_ns; // when cpu_ns was last seen to change
};

int task_start(struct task *task, const char *thread_name, struct error *error);
// Readable once run() has returned. -1 before the start, and once it is joined or abandoned.
int task_fd(const struct task *task);
// Returns its result.
int task_join(struct task *task);
bool task_is_stalled(struct task *task);
// Leaves its thread behind. Neither the task nor anything that it uses may be freed.
void task_abandon(struct task *task);
// Joins it, however long that takes. Once `signal_fd` is readable, a task that stalls is abandoned
// instead, and the answer is false.
bool task_wait(struct task *task, int signal_fd);
// If so, the process must not end by exit(), which would flush the stream that is stuck.
bool task_any_abandoned(void);
