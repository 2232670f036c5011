// SPDX-License-Identifier: GPL-2.0-or-later
// Says why a thread was blocked, from one table of rules. docs/reasons.md is the same in words.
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
    TARGET_THREAD,         // a join
    TARGET_PYTHON_RUNTIME, // a futex inside CPython's own state
};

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

// Never NULL, and lasts for ever.
const struct verdict *classify_blocked(const struct clues *clues);

// For the kernel stack of a wake-up, outermost first: if an interrupt made it, returns a name for
// that interrupt, and sets *first to its outermost frame. Else NULL.
const char *classify_interrupt(const struct frame *const *frames, size_t count, size_t *first);
