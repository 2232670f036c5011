// SPDX-License-Identifier: GPL-2.0-or-later
// A child process that makes the calls which a target or a network can block. A thread in such a
// call may be unkillable, and would keep perftop from exiting.
//
// The helper is a fork, so a call names its function by address. Each call in progress has a thread
// of the helper. Any thread of perftop may call; the owner is the one that starts the helper.
#pragma once

#include "symbols/files/helper_call.h"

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
// Closes a descriptor that was kept, now or once its file system answers.
void helper_close(struct helper *helper, struct resource resource, int fd, unsigned generation);

// Those that are overdue. `out` has room for HELPER_MAX_THREADS.
size_t helper_list_overdue(struct helper *helper, struct resource *out);
// 0 while no helper runs.
unsigned helper_generation(const struct helper *helper);
uint64_t helper_cpu_ns(struct helper *helper);
