// SPDX-License-Identifier: GPL-2.0-or-later
// The recent intervals of a live run, in memory and in the snapshot's encoding.
#pragma once

#include "model/source.h"

#define HISTORY_DEFAULT_BYTES ((size_t)4 << 20)

struct history;

// Past max_bytes of encoded intervals it forgets the oldest, about a quarter at a time. It goes
// over only if one interval alone takes most of that.
struct history *history_create(const struct session *session, size_t max_bytes);
// Accepts NULL.
void history_destroy(struct history *history);

// It also forgets what is older than this, by the time that it is twice as old.
void history_limit_age(struct history *history, uint64_t age_ns);

// Borrowed. Its destroy() is history_destroy(). Loading the newest interval costs nothing.
struct source *history_source(struct history *history);
// Its intervals from `first` on, for another thread to read and destroy. It copies only bytes.
struct source *history_copy(const struct history *history, uint64_t first);
// Takes its own reference. It fails only for an interval that a snapshot cannot hold, and then
// leaves the history as it was.
int history_append(struct history *history, const struct interval *interval, struct error *error);
size_t history_bytes(const struct history *history);
// Writes all of it as a complete snapshot. `name` is for messages.
int history_save(const struct history *history, int fd, const char *name, struct error *error);
