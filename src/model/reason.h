// SPDX-License-Identifier: GPL-2.0-or-later
// What a thread was doing with its time, and why it waited.
#pragma once

// Snapshots store these numbers: add at the end.
enum time_kind {
    KIND_BLOCKED,
    KIND_QUEUED,
    KIND_RUN,
    KIND_COUNT,
};

// Snapshots store these numbers: add at the end.
enum reason {
    REASON_UNKNOWN,
    REASON_WAKEUP,
    REASON_PREEMPTED,
    REASON_THROTTLED,
    REASON_LOCK,
    REASON_CONDITION,
    REASON_SLEEP,
    REASON_POLL,
    REASON_PIPE,
    REASON_SOCKET,
    REASON_DISK,
    REASON_PAGE_FAULT,
    REASON_FILE_LOCK,
    REASON_KERNEL_LOCK,
    REASON_CHILD,
    REASON_SIGNAL,
    REASON_TERMINAL,
    REASON_STOPPED,
    REASON_IDLE,
    REASON_OTHER,
    REASON_COUNT,
};

const char *time_kind_name(enum time_kind kind);
// NULL for REASON_UNKNOWN.
const char *reason_name(enum reason reason);
