// SPDX-License-Identifier: GPL-2.0-or-later
// Node.js, and libuv on which it runs: waits that stop its event loop, or use up its pool of
// workers.
#include "base/mem.h"
#include "runtimes/readers/reader.h"
#include "runtimes/runtime.h"

static const struct wait_rule rules[] = {
    {STALL_WITH(CHILD, EVENT_LOOP), .user = "node::SyncProcessRunner::*"},
    // Its few workers do all of a program's file operations.
    {STALL_ON_TARGET(PIPE), .kernel = "fifo_open", .user = "uv__fs_work|libuv.so*"},
    {IDLE(CONDITION), .targets = ANY_FUTEX, .not_main_thread = true, .max_callers = 4,
     .library = "uv_cond_wait|uv_sem_wait"},
};

// A worker waits for its next job in Atomics.wait().
static bool is_in_callback(const struct stack *stack)
{
    int loop = stack_find_innermost(stack, "uv_run");

    return loop >= 0 &&
           (stack_managed_depth(stack) > (size_t)loop ||
            stack_find_innermost(stack, "Builtins_JSEntry|Builtins_JSRunMicrotasksEntry") > loop) &&
           !stack_has_user_frame(stack, "v8::internal::FutexEmulation::*");
}

const struct runtime runtime_node = {RULES(rules), &reader_v8, is_in_callback};
