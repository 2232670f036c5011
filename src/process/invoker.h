// SPDX-License-Identifier: GPL-2.0-or-later
// The user who started perftop, also through sudo, and the paths that this user can trust.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct invoker {
    uid_t uid;
    gid_t gid;
};

struct invoker invoker_get(void);
// Root, the invoker, and the user that perftop runs as.
bool invoker_trusts(uid_t owner);
// Makes the invoker the owner of a new file, unless its file system has no owners.
void invoker_give(int fd);
// An O_PATH descriptor, or a negative errno: -EXDEV if the way leads through a symbolic link of a
// user who is not trusted.
int invoker_open_directory(const char *path);
// Calls the function in a child that has only the invoker's own rights. Returns its result, which
// is 0 or a negative errno, or -ETIMEDOUT.
int invoker_run(int (*function)(const void *argument), const void *argument, int patience_ms);
