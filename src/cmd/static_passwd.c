// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps a static binary's look-ups of users to /etc/passwd. NSS would load this machine's modules,
// which need not fit the C library that is linked in.
#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

#define ENTRY_BYTES 16384

// The linker's --wrap sends the calls here.
__typeof__(getpwnam_r) file_getpwnam_r __asm__("__wrap_getpwnam_r");
__typeof__(getpwuid_r) file_getpwuid_r __asm__("__wrap_getpwuid_r");
__typeof__(getpwuid) file_getpwuid __asm__("__wrap_getpwuid");

// By name, or by uid if that is NULL.
static int look_up(const char *name, uid_t uid, struct passwd *entry, char *strings, size_t size,
                   struct passwd **found)
{
    FILE *file = fopen("/etc/passwd", "re");
    int result;

    *found = NULL;
    if (!file)
        return errno;
    // A line that starts with + or - is an instruction for NIS, and may pass for uid 0.
    while (!(result = fgetpwent_r(file, entry, strings, size, found)))
        if (!strchr("+-", entry->pw_name[0]) &&
            (name ? !strcmp(entry->pw_name, name) : entry->pw_uid == uid))
            break;
    fclose(file);
    return result == ENOENT ? 0 : result;
}

int file_getpwnam_r(const char *name, struct passwd *entry, char *strings, size_t size,
                    struct passwd **found)
{
    return look_up(name, 0, entry, strings, size, found);
}

int file_getpwuid_r(uid_t uid, struct passwd *entry, char *strings, size_t size,
                    struct passwd **found)
{
    return look_up(NULL, uid, entry, strings, size, found);
}

struct passwd *file_getpwuid(uid_t uid)
{
    static struct passwd entry;
    static char strings[ENTRY_BYTES];
    struct passwd *found;

    look_up(NULL, uid, &entry, strings, sizeof(strings), &found);
    return found;
}
