// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/reason.h"

const char *time_kind_name(enum time_kind kind)
{
    static const char *const names[KIND_COUNT] = {
        [KIND_BLOCKED] = "blocked",
        [KIND_QUEUED] = "queued",
        [KIND_RUN] = "run",
    };

    return names[kind];
}

const char *reason_name(enum reason reason)
{
    static const char *const names[REASON_COUNT] = {
        [REASON_WAKEUP] = "wakeup",
        [REASON_PREEMPTED] = "preempted",
        [REASON_THROTTLED] = "throttled",
        [REASON_LOCK] = "lock",
        [REASON_CONDITION] = "condition",
        [REASON_SLEEP] = "sleep",
        [REASON_POLL] = "poll",
        [REASON_PIPE] = "pipe",
        [REASON_SOCKET] = "socket",
        [REASON_DISK] = "disk",
        [REASON_PAGE_FAULT] = "page-fault",
        [REASON_FILE_LOCK] = "file-lock",
        [REASON_KERNEL_LOCK] = "kernel-lock",
        [REASON_CHILD] = "child",
        [REASON_SIGNAL] = "signal",
        [REASON_TERMINAL] = "terminal",
        [REASON_STOPPED] = "stopped",
        [REASON_IDLE] = "idle",
        [REASON_OTHER] = "other",
    };

    return names[reason];
}
