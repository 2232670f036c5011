// SPDX-License-Identifier: GPL-2.0-or-later
// A thread that sends a growing file to the disk every two seconds.
//
// A sync at each write would be a hundred a second at the shortest interval, and a sync at some
// writes would leave the others in memory until the next, which can be an hour away.
#pragma once

#include <stdbool.h>

struct syncer;

// It borrows fd. `synced`: what the file holds now is on the disk. Returns 0 or a negative errno.
int syncer_create(int fd, bool synced, struct syncer **out);
// The negative errno of a sync that failed, or 0. Accepts NULL.
int syncer_failure(const struct syncer *syncer);
// With `finish`, it first syncs what is left. Returns as syncer_failure(). Accepts NULL.
int syncer_destroy(struct syncer *syncer, bool finish);
