// SPDX-License-Identifier: GPL-2.0-or-later
// User names and ids, for the totals thread. The name service may be a server that hangs, so each
// lookup runs on a thread of its own, and is waited for only briefly.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

// All zeros is an empty cache. One thread uses it.
struct users {
    struct table entries;        // by uid
    struct user_lookup *overdue; // while it has no answer, no other is started
    uint64_t deadline_ns;        // for all the lookups of this refresh; 0 before the first
    unsigned refresh;
    bool is_stalled;
};

void users_deinit(struct users *users);
void users_begin_refresh(struct users *users);
// The name, else the number. It is borrowed until the next refresh begins.
const struct text *users_name(struct users *users, uid_t uid);
// Whether this refresh has given a number for want of an answer.
bool users_is_stalled(const struct users *users);
// Takes a name or a number.
int users_find(const char *user, uint64_t patience_ns, uid_t *uid, struct error *error);
