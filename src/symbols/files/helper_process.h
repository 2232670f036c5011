// SPDX-License-Identifier: GPL-2.0-or-later
// The helper's own side, and what it shares with helper.c in perftop.
#pragma once

#include <stdatomic.h>

#include "symbols/files/helper_call.h"

// An array of these lies in memory that both processes map.
struct helper_thread {
    atomic_int tid;          // 0 until it runs
    atomic_uint_fast64_t id; // of the resource that it is using; 0 between calls
    atomic_int pid;          // of that resource
    atomic_bool overdue;     // perftop has stopped waiting
    unsigned index;
    int socket; // the helper's end
};

// Precedes a request's bytes, and an answer's.
struct helper_message {
    struct helper_call call;
    int result;
    bool slept;
};

#define RESOURCE_KIND_SHIFT 60

static inline uint64_t resource_id(struct resource resource)
{
    return (uint64_t)resource.kind << RESOURCE_KIND_SHIFT |
           (resource.kind == RESOURCE_MEMORY_MAP ? (uint64_t)resource.pid : resource.device);
}

bool helper_is_overdue(const struct helper_thread *threads, struct resource resource);
// A call's function calls this before each step that may block. False if it must skip that step.
bool helper_enter(struct helper_call *call, struct resource resource);

// One datagram of a header, a body, and a descriptor unless that is -1.
bool helper_send(int socket, const void *header, size_t header_size, const void *body, size_t size,
                 int fd);
// The size of the body, or -1. *fd is -1 if none came.
ssize_t helper_receive(int socket, void *header, size_t header_size, void *body, size_t room,
                       int *fd);

// Call it in the new child. Each message on `control` is a thread's index, with its socket.
_Noreturn void helper_process_run(int control, struct helper_thread *threads, int nice);
