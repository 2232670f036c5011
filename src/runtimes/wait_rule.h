// SPDX-License-Identifier: GPL-2.0-or-later
// The form of a rule that gives a blocked wait its reason, and of the facts that it can test.
#pragma once

#include "model/reason.h"
#include "model/stack.h"

// System calls, by what they wait for.
enum call_kind {
    CALL_OTHER,
    CALL_READ,
    CALL_WRITE,
    CALL_SYNC,
    CALL_FILE, // any other work on an open file
    CALL_FILE_LOCK,
    CALL_ACCEPT,
    CALL_CONNECT,
    CALL_POLL,
    CALL_SLEEP,
    CALL_FUTEX,
    CALL_SEMAPHORE,
    CALL_WAIT,
    CALL_FORK,
    CALL_SIGNAL,
};

// What the call's arguments name.
enum target_kind {
    TARGET_NONE,
    TARGET_FILE,
    TARGET_DEVICE,
    TARGET_PIPE,
    TARGET_STANDARD_INPUT, // if that is a pipe
    TARGET_SOCKET,
    TARGET_CLIENT_SOCKET, // this end made the connection
    TARGET_FUTEX,
    TARGET_MUTEX,
    TARGET_OWNERLESS_LOCK,    // a lock that does not say who holds it
    TARGET_WORKERS_CONDITION, // musl's, on the nearly empty stack of a thread other than main
    TARGET_THREAD,            // a join
    TARGET_PYTHON_RUNTIME,    // a futex inside CPython's own state
    TARGET_RUNTIME_LOCK,      // one that the runtime's reader has found
};

// What is known of a thread at the moment of its wait.
struct clues {
    const struct stack *stack;
    // The scheduler's own functions, which stacks leave out.
    const struct frame *const *scheduler_frames;
    size_t scheduler_count;
    enum call_kind call;
    enum target_kind target;
    char state; // as in ps
    bool in_iowait;
    bool kernel_thread;
    bool main_thread;
};

struct rule_outcome {
    enum reason reason;
    enum verdict verdict;
    bool names_target;  // the object is the call's target
    const char *object; // else this, which may be NULL
    enum detail detail;
};

#define ONE(value) (1U << (value))

// All that is set must hold. A pattern is names between '|', each with '*' at either end or none.
// In NAME@FILE, NAME may lack its class, and FILE is the end of the source file's path.
struct wait_rule {
    struct rule_outcome outcome;
    const char *states;
    unsigned calls;   // ONE(enum call_kind)
    unsigned targets; // ONE(enum target_kind)
    bool in_iowait;
    bool kernel_thread;
    bool not_main_thread;
    unsigned
        max_callers;    // if not 0: its stack is whole, with at most so many outside the library's
    const char *kernel; // any kernel frame
    const char *scheduler;  // any of the scheduler's frames
    const char *library;    // one of the innermost user frames
    const char *caller;     // just outside the library's frame
    const char *user;       // any user frame
    const char *top;        // the innermost managed frame
    const char *top_caller; // the next one that `top` does not match
};

#define OUTCOME(name, kind, ...) .outcome = {REASON_##name, VERDICT_##kind, __VA_ARGS__}
#define STALL(reason) OUTCOME(reason, STALLED, .object = NULL)
#define IDLE(reason) OUTCOME(reason, IDLE, .object = NULL)
#define UNSURE(reason) OUTCOME(reason, UNSURE, .object = NULL)
#define STALL_ON_TARGET(reason) OUTCOME(reason, STALLED, .names_target = true)
#define IDLE_ON_TARGET(reason) OUTCOME(reason, IDLE, .names_target = true)
#define UNSURE_ON_TARGET(reason) OUTCOME(reason, UNSURE, .names_target = true)
#define STALL_WITH(reason, why)                                                                    \
    OUTCOME(reason, STALLED, .names_target = true, .detail = DETAIL_##why)
#define STALL_ON(reason, name) OUTCOME(reason, STALLED, .object = (name))

#define ANY_FUTEX (ONE(TARGET_FUTEX) | ONE(TARGET_MUTEX) | ONE(TARGET_PYTHON_RUNTIME))
#define ANY_SOCKET (ONE(TARGET_SOCKET) | ONE(TARGET_CLIENT_SOCKET))

// The outermost of the frames that matches a pattern, or -1.
int frames_find(const struct frame *const *frames, size_t count, const char *pattern);
// The innermost such user frame, or -1.
int stack_find_innermost(const struct stack *stack, const char *pattern);
// That of the first rule that holds, or NULL.
const struct rule_outcome *wait_rules_apply(const struct wait_rule *rules, size_t count,
                                            const struct clues *clues);

static inline bool stack_has_user_frame(const struct stack *stack, const char *pattern)
{
    return frames_find(stack->frames, stack->user_count, pattern) >= 0;
}

static inline bool stack_has_kernel_frame(const struct stack *stack, const char *pattern)
{
    return frames_find(stack->frames + stack->user_count, stack->kernel_count, pattern) >= 0;
}
