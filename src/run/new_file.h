// SPDX-License-Identifier: GPL-2.0-or-later
// Creates a file safely, as root among other users' files.
//
// The data goes to a fresh file, private to the invoking user, which takes the name only when it
// is published: until then, a file of that name stays as it was. Nothing is written through a
// link. A pipe, a terminal, "-" and /dev/fd/N are written in place. One thread uses it at a time.
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

struct new_file;

// Without may_wait, a FIFO that has no reader yet is an error. Fails with -EBUSY if another
// new_file, of any process, has that name.
int new_file_create(const char *path, bool may_wait, struct new_file **out, struct error *error);
// Write to one of these. Both stay the file's own.
FILE *new_file_stream(const struct new_file *file);
int new_file_fd(const struct new_file *file);
// Flushes, and the first time gives the file its name. Writing may go on. -EPIPE: its reader left.
// The file and its name are then on the disk, and what is flushed later is within two seconds.
int new_file_publish(struct new_file *file, struct error *error);
// Lets every user read it, and the files that renew it.
void new_file_share(struct new_file *file);
// Once it is published, starts an empty file that will replace it in turn, with a new stream. What
// is written in place goes on as it is.
int new_file_renew(struct new_file *file, struct error *error);
// Keeps other writers off the names that new_file_keep_older() will use, from now on.
int new_file_reserve_older(struct new_file *file, unsigned count, struct error *error);
// Before publishing: NAME becomes NAME.1, that one NAME.2 and so on. With this file, at most
// `count` remain.
int new_file_keep_older(struct new_file *file, unsigned count, struct error *error);
bool new_file_is_in_place(const struct new_file *file);
// Discards a file that was never published. Accepts NULL.
void new_file_destroy(struct new_file *file);

// Whether publishing one of them would replace the other.
bool new_file_same_target(const struct new_file *a, const struct new_file *b);
// Whether the path leads to the name that it has, or will have.
bool new_file_is_at(const struct new_file *file, const char *path);
// The descriptor that a path such as "-" or /dev/fd/3 stands for; -1 for any other path.
int new_file_descriptor_named(const char *path);
