// SPDX-License-Identifier: GPL-2.0-or-later
// PostgreSQL's own locks.
#include "base/mem.h"
#include "runtimes/runtime.h"

static const struct wait_rule rules[] = {
    // PostgreSQL waits for a lock as it waits for a client: in epoll.
    {STALL_ON(LOCK, "PostgreSQL row lock"), .library = "ProcSleep|WaitLatch",
     .user = "XactLockTableWait|LockTuple|MultiXactIdWait|SpeculativeInsertionWait"},
    {STALL_ON(LOCK, "PostgreSQL table lock"), .library = "ProcSleep", .user = "LockRelation*"},
    {STALL_ON(LOCK, "PostgreSQL advisory lock"), .library = "ProcSleep", .user = "pg_advisory_*"},
    {STALL_ON(LOCK, "PostgreSQL lock"), .library = "ProcSleep"},
    {STALL_ON(LOCK, "PostgreSQL lightweight lock"), .library = "LWLockAcquire*|LWLockWaitForVar"},
};

const struct runtime runtime_postgresql = {rules, ARRAY_LEN(rules)};
