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
    REASON_MEMORY,
    REASON_GC,
    REASON_COUNT,
};

// What a reason alone does not say. Snapshots store these numbers: add at the end.
enum detail {
    DETAIL_NONE,
    DETAIL_CONNECT,
    DETAIL_SEND,
    DETAIL_REPLY,
    DETAIL_DNS,
    DETAIL_FUSE,
    DETAIL_NFS,
    DETAIL_DIRTY,
    DETAIL_IO_LIMIT,
    DETAIL_FROZEN_FS,
    DETAIL_RECLAIM,
    DETAIL_HIGH,
    DETAIL_REFAULT,
    DETAIL_SWAP,
    DETAIL_COMPACTION,
    DETAIL_EVENT_LOOP,
    DETAIL_UNDER_LOCK,     // the thread holds a lock that others wait for
    DETAIL_POOL,           // the lock's holder only waits for work
    DETAIL_SETTINGS,       // a rule of the user's gave the verdict
    DETAIL_IN_TRANSACTION, // only of a chain's root: a database session that awaits its client
    DETAIL_EXHAUSTED_POOL, // it waits to borrow a connection or the like
    DETAIL_COUNT,
};

// Stalled and idle both need evidence.
enum verdict {
    VERDICT_STALLED,
    VERDICT_IDLE,
    VERDICT_UNSURE,
};

const char *time_kind_name(enum time_kind kind);
// NULL for REASON_UNKNOWN.
const char *reason_name(enum reason reason);
// NULL for DETAIL_NONE.
const char *detail_name(enum detail detail);
const char *verdict_name(enum verdict verdict);

// The object of a wait for that lock.
#define CPYTHON_GIL "Python GIL"
