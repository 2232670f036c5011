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
    TARGET_SOCKET,
    TARGET_CLIENT_SOCKET, // this end made the connection
    TARGET_FUTEX,
    TARGET_MUTEX,
    TARGET_OWNERLESS_LOCK, // a lock that does not say who holds it
    TARGET_THREAD,         // a join
    TARGET_PYTHON_RUNTIME, // a futex inside CPython's own state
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
};

struct verdict {
    enum reason reason;
    bool idle;
    bool names_target;  // the object is the call's target
    const char *object; // else this, which may be NULL
};

#define ONE(value) (1U << (value))

// All that is set must hold. A pattern is names between '|', each with '*' at either end or none.
struct wait_rule {
    struct verdict verdict;
    const char *states;
    unsigned calls;   // ONE(enum call_kind)
    unsigned targets; // ONE(enum target_kind)
    bool in_iowait;
    bool kernel_thread;
    const char *kernel;    // any kernel frame
    const char *scheduler; // any of the scheduler's frames
    const char *library;   // one of the innermost user frames
    const char *caller;    // just outside the library's frame
    const char *user;      // any user frame
};

#define STALL(reason)                                                                              \
    {                                                                                              \
        REASON_##reason, false, false, NULL                                                        \
    }
#define IDLE(reason)                                                                               \
    {                                                                                              \
        REASON_##reason, true, false, NULL                                                         \
    }
#define STALL_ON_TARGET(reason)                                                                    \
    {                                                                                              \
        REASON_##reason, false, true, NULL                                                         \
    }
#define IDLE_ON_TARGET(reason)                                                                     \
    {                                                                                              \
        REASON_##reason, true, true, NULL                                                          \
    }
#define STALL_ON(reason, object)                                                                   \
    {                                                                                              \
        REASON_##reason, false, false, object                                                      \
    }

#define ANY_FUTEX (ONE(TARGET_FUTEX) | ONE(TARGET_MUTEX) | ONE(TARGET_PYTHON_RUNTIME))
#define ANY_SOCKET (ONE(TARGET_SOCKET) | ONE(TARGET_CLIENT_SOCKET))
