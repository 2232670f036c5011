// SPDX-License-Identifier: GPL-2.0-or-later
// Appends intervals to a snapshot (docs/snapshot-format.md). One thread at a time.
//
// The caller opens the descriptor, which may be a pipe, and closes it afterwards.
#pragma once

#include "base/error.h"
#include "model/interval.h"

#define WRITER_FULL 1

struct writer;

// Writes the file's header. `name` is for messages, and is copied.
int writer_create(int fd, const char *name, const struct session *session, struct writer **out,
                  struct error *error);
// Once this returns 0 the interval is with the kernel, and outlives the process. After a failed
// write every later call fails too, and the earlier intervals still open.
int writer_append(struct writer *writer, const struct interval *interval, struct error *error);
// From now on, an interval that would take the finished file past this size is not written, unless
// it is the first: writer_append() returns WRITER_FULL, and only writer_finish() may follow. That
// marks the file as rotated.
void writer_set_limit(struct writer *writer, uint64_t max_bytes);
// In place of writer_append(), for a history: whole segments that are already encoded.
int writer_put_blocks(struct writer *writer, const void *blocks, size_t size, struct error *error);
// Marks the file as complete and, if it has a name, waits for the disk. Without it, the file opens
// with a warning.
int writer_finish(struct writer *writer, struct error *error);
// The size of the file so far.
uint64_t writer_bytes(const struct writer *writer);
// Accepts NULL.
void writer_destroy(struct writer *writer);
