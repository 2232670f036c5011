// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/users.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"

#define MAX_CACHED 4096
#define ENTRY_BYTES 16384

#ifdef STATIC_BINARY
#define WHERE " in /etc/passwd, which is all that a static build reads"
#else
#define WHERE ""
#endif

void user_cache_deinit(struct user_cache *cache)
{
    const struct text *name;

    TABLE_FOR_EACH (name, &cache->names)
        text_unref(name);
    table_deinit(&cache->names);
}

const struct text *user_name(struct user_cache *cache, uid_t uid)
{
    const struct text *name = table_get(&cache->names, uid);
    char strings[ENTRY_BYTES];
    struct passwd entry;
    struct passwd *found = NULL;

    if (name)
        return name;
    if (cache->names.count >= MAX_CACHED)
        user_cache_deinit(cache);
    getpwuid_r(uid, &entry, strings, sizeof(strings), &found);
    name = found ? text_from(found->pw_name) : text_printf("%u", uid);
    table_add(&cache->names, uid, (void *)name);
    return name;
}

int user_find(const char *user, uid_t *uid, struct error *error)
{
    char strings[ENTRY_BYTES];
    struct passwd entry;
    struct passwd *found = NULL;

    getpwnam_r(user, &entry, strings, sizeof(strings), &found);
    if (found) {
        *uid = found->pw_uid;
        return 0;
    }

    unsigned long long number = strtoull(user, NULL, 10);
    if (!*user || user[strspn(user, "0123456789")] || number >= (uid_t)-1)
        return error_set(error, -ENOENT,
                         "no user is named '%s'" WHERE "; give a login name or a uid", user);
    *uid = number;
    return 0;
}
