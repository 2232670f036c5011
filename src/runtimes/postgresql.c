// SPDX-License-Identifier: GPL-2.0-or-later
// PostgreSQL's own locks.
#include "runtimes/postgresql.h"

#include <string.h>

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
    {STALL_ON(CONDITION, "synchronous standby"), .library = "WaitLatch",
     .user = "SyncRepWaitForLSN"},
    {UNSURE(SLEEP), .library = "WaitLatch", .user = "pg_sleep"},
};

const struct runtime runtime_postgresql = {RULES(rules)};

bool postgresql_is_lock(const struct text *lock)
{
    return !strncmp(text_chars(lock), "PostgreSQL ", strlen("PostgreSQL "));
}

bool postgresql_lock_outlasts_transaction(const struct text *lock)
{
    return !strcmp(text_chars(lock), "PostgreSQL advisory lock");
}

static enum session_state read_state(const char *activity)
{
    size_t length = strlen(activity);

    if (!strncmp(activity, "idle in transaction", strlen("idle in transaction")))
        // A transaction that has failed has let its locks go.
        return strstr(activity, "(aborted)") ? SESSION_IDLE : SESSION_IDLE_IN_TRANSACTION;
    if (!strcmp(activity, "idle"))
        return SESSION_IDLE;
    return length >= strlen("waiting") && !strcmp(activity + length - strlen("waiting"), "waiting")
               ? SESSION_WAITING
               : SESSION_ACTIVE;
}

struct backend_title postgresql_read_title(const struct text *title)
{
    const char *chars = text_chars(title);
    const char *local = strstr(chars, " [local] ");
    const char *client_end = local ? local + strlen(" [local") : strstr(chars, ") ");

    if (!client_end || strstr(chars, "postgres: ") != chars)
        return (struct backend_title){.state = SESSION_NONE};

    const char *database_end = memrchr(chars, ' ', client_end - chars);
    const char *before = database_end ? memrchr(chars, ' ', database_end - chars) : NULL;

    if (!before)
        return (struct backend_title){.state = SESSION_NONE};
    return (struct backend_title){read_state(client_end + 2), before + 1,
                                  database_end - before - 1};
}
