// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/reason_help.h"

static const char *const helps[REASON_COUNT] = {
    [REASON_UNKNOWN] = "No stack was taken of this wait, so its reason is not known. A longer "
                       "span, with T, may have one.",
    [REASON_WAKEUP] = "It was woken, and then had to wait for a CPU. o shows who had that.",
    [REASON_PREEMPTED] = "It wanted to go on running, and another thread got its CPU. o shows "
                         "which; pin or renice one of them.",
    [REASON_THROTTLED] = "Its cgroup has used up its CPU quota, so it waits although CPUs may be "
                         "free. Raise that limit.",
    [REASON_LOCK] = "Another thread holds a lock that it needs. o goes to the holder, and shows "
                    "what that does meanwhile.",
    [REASON_CONDITION] =
        "It waits to be signalled, as a worker does for its next job. o goes to whoever wakes it.",
    [REASON_SLEEP] = "It sleeps for a time that it chose. That holds others up only if it keeps a "
                     "lock or owes a reply.",
    [REASON_POLL] = "It waits for any of its sockets or pipes. That is a stall if it has asked, "
                    "and awaits a reply.",
    [REASON_PIPE] = "The pipe is empty, or full. o goes to the process at its other end.",
    [REASON_SOCKET] = "It waits to receive, send, accept or connect. o goes to the peer, if that "
                      "is on this machine.",
    [REASON_DISK] = "It waits for storage to read, write or sync. The Waits view shows who else "
                    "waits on that file.",
    [REASON_PAGE_FAULT] = "It touched memory that has to be read from a file or from swap first. "
                          "Memory may be short.",
    [REASON_FILE_LOCK] = "Another process has locked the file. o goes to that one.",
    [REASON_KERNEL_LOCK] = "It waits for one of the kernel's own locks, such as a directory's. Its "
                           "kernel frames tell which.",
    [REASON_CHILD] = "It waits for a child or a thread to end. o goes to that one.",
    [REASON_SIGNAL] = "It waits for a signal, as a supervisor does.",
    [REASON_TERMINAL] = "It waits for typing, or for its terminal to take more output.",
    [REASON_STOPPED] =
        "A signal, a debugger or the freezer has stopped it. SIGCONT undoes the first.",
    [REASON_IDLE] = "It is a kernel thread without work.",
    [REASON_OTHER] =
        "It sleeps somewhere in the kernel that perftop has no name for. s shows its frames.",
    [REASON_MEMORY] = "It waits while memory is freed for it. Raise its cgroup's limit, or free "
                      "the machine's memory.",
    [REASON_GC] = "Its runtime has paused it, mostly to collect garbage.",
};

const char *reason_help(enum reason reason)
{
    return helps[reason < REASON_COUNT ? reason : REASON_UNKNOWN];
}
