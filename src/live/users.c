// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/users.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"

#define MAX_CACHED 4096
#define ENTRY_BYTES 16384

struct account {
    struct passwd entry;
    char strings[ENTRY_BYTES];
};

#ifdef STATIC_BINARY
#define WHERE " in /etc/passwd, which is all that a static build reads"

// NSS would load this machine's modules, which need not fit the C library that is linked in.
static bool look_up(const char *name, uid_t uid, struct account *account)
{
    FILE *file = fopen("/etc/passwd", "re");
    struct passwd *next;
    bool found = false;

    if (!file)
        return false;
    // A line that starts with + or - is an instruction for NIS, and would pass for uid 0.
    while (!found && !fgetpwent_r(file, &account->entry, account->strings, ENTRY_BYTES, &next))
        found = !strchr("+-", next->pw_name[0]) &&
                (name ? !strcmp(next->pw_name, name) : next->pw_uid == uid);
    fclose(file);
    return found;
}
#else
#define WHERE ""

// By name, or by uid if that is NULL.
static bool look_up(const char *name, uid_t uid, struct account *account)
{
    struct passwd *found = NULL;

    if (name)
        getpwnam_r(name, &account->entry, account->strings, ENTRY_BYTES, &found);
    else
        getpwuid_r(uid, &account->entry, account->strings, ENTRY_BYTES, &found);
    return found;
}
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
    struct account account;

    if (name)
        return name;
    if (cache->names.count >= MAX_CACHED)
        user_cache_deinit(cache);
    name = look_up(NULL, uid, &account) ? text_from(account.entry.pw_name) : text_printf("%u", uid);
    table_add(&cache->names, uid, (void *)name);
    return name;
}

int user_find(const char *user, uid_t *uid, struct error *error)
{
    struct account account;

    if (look_up(user, 0, &account)) {
        *uid = account.entry.pw_uid;
        return 0;
    }

    unsigned long long number = strtoull(user, NULL, 10);
    if (!*user || user[strspn(user, "0123456789")] || number >= (uid_t)-1)
        return error_set(error, -ENOENT,
                         "no user is named '%s'" WHERE "; give a login name or a uid", user);
    *uid = number;
    return 0;
}
