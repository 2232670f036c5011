// SPDX-License-Identifier: GPL-2.0-or-later
// What the search for a wait's other side has to know of PostgreSQL.
#pragma once

#include <stdbool.h>

#include "base/text.h"

// By the object of a wait for a lock. These are held by another process.
bool postgresql_is_lock(const struct text *lock);
// Whether a session may hold that lock while it is idle outside a transaction.
bool postgresql_lock_outlasts_transaction(const struct text *lock);

enum session_state {
    SESSION_NONE, // the title is not that of a client's backend
    SESSION_IDLE,
    SESSION_IDLE_IN_TRANSACTION,
    SESSION_ACTIVE,
    SESSION_WAITING, // for a lock
};

struct backend_title {
    enum session_state state;
    const char *database; // within the title
    size_t database_length;
};

// Of a title such as "postgres: 15/main: alice shop 10.0.0.7(51234) idle in transaction".
struct backend_title postgresql_read_title(const struct text *title);
