// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps a second writer off a file's name, and off the names of its rotated pieces.
//
// The output is replaced by renaming, and has no name at first, so the lock is on an empty file
// beside it, .NAME.perftop-lock. Only its owner can open that. The output is locked as well, for a
// writer of another user. Nothing here waits, and the kernel drops the locks of a killed process.
// A file system without locks refuses nobody.
#pragma once

#include <stdbool.h>

struct name_lock;

// NULL if another writer has the name. It borrows the directory and the name.
struct name_lock *name_lock_create(int directory, const char *name);
// Also takes NAME.1 to NAME.(count - 1). Returns 0, or the number of one that is being written.
unsigned name_lock_add_pieces(struct name_lock *lock, unsigned count);
// Accepts NULL.
void name_lock_destroy(struct name_lock *lock);

// Locks an output before it gets its name, until this process closes it.
void name_lock_output(int fd);
// Whether the file that has this name is another process's locked output.
bool name_lock_is_output(int directory, const char *name);
