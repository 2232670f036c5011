// SPDX-License-Identifier: GPL-2.0-or-later
// A child process that makes the calls which a target or a network can block. A thread in such a
// call may be unkillable, and would keep perftop from exiting.
//
// The helper is a fork, so a call names its function by address. Each call in progress has a thread
// of the helper. Any thread of perftop may call; the owner is the one that starts the helper.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define HELPER_MAX_THREADS 64
// Of a request, and of an answer.
#define HELPER_MAX_BYTES (64 << 10)

// What a call may wait for. While one is overdue, others that need the same resource fail at once.
struct resource {
    enum {
        RESOURCE_NONE,
        RESOURCE_MEMORY_MAP, // of the process
        RESOURCE_FILES,      // of the device
        RESOURCE_PATHS,      // that are not cached beyond the device, and may lead to another
    } kind;
    pid_t pid; // for a device, a process that has it mounted, or 0
    dev_t device;
};

struct helper_call {
    // Runs in the helper. Returns 0 or a negative errno.
    int (*function)(struct helper_call *call);
    struct resource resource; // the first that it needs; afterwards, the last
    const void *request;
    size_t request_size;
    void *answer;
    size_t answer_size; // the room, which the function lowers to what it has used
    // -1, or a descriptor that the function has opened. The caller gets it, unless keeps_fd is set.
    int fd;
    bool keeps_fd;
    // Which start of the helper a kept descriptor belongs to. A call that uses one sets this.
    unsigned generation;
    struct helper_thread *thread; // in the helper only
};

struct helper;

// The helper will have the priority that the calling thread has now.
struct helper *helper_create(void);
// Kills it. It is gone on return, unless the kernel holds one of its threads. Accepts NULL.
void helper_destroy(struct helper *helper);
// Starts it, with the calling thread's capabilities, unless it runs. It ends with that thread.
void helper_start(struct helper *helper);
// The owner calls this often. It takes late answers, and replaces a helper that has died.
void helper_poll(struct helper *helper);

// The function's result, or -EAGAIN if there is none in time. Without a helper, it runs here.
int helper_call(struct helper *helper, struct helper_call *call);
// For a function, before each step that may block. False if it must leave that step out.
bool helper_enter(struct helper_call *call, struct resource resource);
// Closes a descriptor that was kept, now or once its file system answers.
void helper_close(struct helper *helper, struct resource resource, int fd, unsigned generation);

// Those that are overdue. `out` has room for HELPER_MAX_THREADS.
size_t helper_list_overdue(struct helper *helper, struct resource *out);
// 0 while no helper runs.
unsigned helper_generation(const struct helper *helper);
uint64_t helper_cpu_ns(struct helper *helper);
