// SPDX-License-Identifier: GPL-2.0-or-later
// Starts the threads that work behind the main one.
#pragma once

#include <pthread.h>

#include "base/error.h"

// Starts a thread that leaves all signals but its own faults to the main one. Returns 0 or a
// negative errno.
int background_start(pthread_t *thread, void *(*run)(void *), void *argument);
// The same, with a message for the user, for a collection thread.
int background_start_collecting(pthread_t *thread, void *(*run)(void *), void *argument,
                                struct error *error);
// For a collection thread itself: takes the name, and the highest priority if it may.
void background_prioritize(const char *name);
