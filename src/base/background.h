// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <pthread.h>

// Starts a thread that leaves all signals but its own faults to the main one. Returns 0 or a
// negative errno.
int background_start(pthread_t *thread, void *(*run)(void *), void *argument);
