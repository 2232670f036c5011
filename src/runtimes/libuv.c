// SPDX-License-Identifier: GPL-2.0-or-later
// libuv, on which Node.js runs: waits that stop its event loop, or use up its pool of workers.
#include "base/mem.h"
#include "runtimes/runtime.h"

static const struct wait_rule rules[] = {
    {STALL_WITH(CHILD, EVENT_LOOP), .user = "node::SyncProcessRunner::*"},
    // Its few workers do all of a program's file operations.
    {STALL_ON_TARGET(PIPE), .kernel = "fifo_open", .user = "uv__fs_work|libuv.so*"},
    {IDLE(CONDITION), .targets = ANY_FUTEX, .not_main_thread = true, .max_callers = 4,
     .library = "uv_cond_wait|uv_sem_wait"},
};

const struct runtime runtime_libuv = {rules, ARRAY_LEN(rules)};
