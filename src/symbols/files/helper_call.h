// SPDX-License-Identifier: GPL-2.0-or-later
// One call to the helper process, as both perftop (helper.h) and the helper (helper_process.h) see
// it.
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
