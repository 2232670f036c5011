// SPDX-License-Identifier: GPL-2.0-or-later
// What the collection threads share: how they start, and how they are woken.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/background.h"
#include "base/error.h"

// For a failure of background_start() or doorbell_open(). Returns code.
int worker_explain(int code, struct error *error);
// Names the calling thread, and lets it keep up on a crowded machine if it may.
void worker_introduce(const char *name);

// A doorbell is an eventfd: readable from a ring until it is answered.
int doorbell_open(void);
void doorbell_ring(int doorbell);
void doorbell_answer(int doorbell);

// A condition whose deadlines are on the monotonic clock.
void condition_init(pthread_cond_t *condition);
// False once the deadline has passed.
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns);
