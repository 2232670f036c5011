// SPDX-License-Identifier: GPL-2.0-or-later
// User names and ids. All zeros is an empty cache.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

struct user_cache {
    struct table names; // by uid
};

void user_cache_deinit(struct user_cache *cache);
// The name, else the number. It is borrowed until the next call.
const struct text *user_name(struct user_cache *cache, uid_t uid);
// Takes a name or a number.
int user_find(const char *user, uid_t *uid, struct error *error);
