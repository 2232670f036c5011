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
        [REASON_MEMORY] = "memory",
        [REASON_GC] = "gc",
    };

    return names[reason];
}

const char *detail_name(enum detail detail)
{
    static const char *const names[DETAIL_COUNT] = {
        [DETAIL_CONNECT] = "connect",
        [DETAIL_SEND] = "send",
        [DETAIL_REPLY] = "reply",
        [DETAIL_DNS] = "dns",
        [DETAIL_FUSE] = "fuse",
        [DETAIL_NFS] = "nfs",
        [DETAIL_DIRTY] = "dirty",
        [DETAIL_IO_LIMIT] = "io-limit",
        [DETAIL_FROZEN_FS] = "frozen-fs",
        [DETAIL_RECLAIM] = "reclaim",
        [DETAIL_HIGH] = "high",
        [DETAIL_REFAULT] = "refault",
        [DETAIL_SWAP] = "swap",
        [DETAIL_COMPACTION] = "compaction",
        [DETAIL_EVENT_LOOP] = "event-loop",
        [DETAIL_UNDER_LOCK] = "under-lock",
        [DETAIL_POOL] = "pool",
        [DETAIL_SETTINGS] = "settings",
        [DETAIL_IN_TRANSACTION] = "in-transaction",
        [DETAIL_EXHAUSTED_POOL] = "exhausted-pool",
    };

    return names[detail];
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_STALLED] = "stalled", [VERDICT_IDLE] = "idle", [VERDICT_UNSURE] = "unsure"};

    return names[verdict];
}
