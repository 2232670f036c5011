// SPDX-License-Identifier: GPL-2.0-or-later
// Lines on standard error, safe for a terminal, and the exit statuses.
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

enum exit_status {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_FAILED_BESIDE_COMMAND = 125,
    STATUS_CANNOT_EXECUTE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
};

// "perftop: ..." and a newline.
void message_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Prints the error, and returns status.
int message_fail(const struct error *error, int status);

// From now until message_end_queue(), `stderr` is a stream that never blocks: a thread writes its
// lines out. Lines that do not fit in the queue are dropped, and counted at the end. With `held`,
// none is written before message_release(). These four are for the main thread.
#define MESSAGE_MAX_QUEUED 4096
int message_start_queue(bool held, struct error *error);
void message_release(void);
// Waits a moment for what is queued, so that it comes before what others write next.
void message_flush(void);
// Waits for it all, as job_thread_wait() does. It does nothing without a queue.
void message_end_queue(int signal_fd);

// From now on, running out of memory restores the terminal, prints a line and exits with this.
void message_on_exhaustion(enum exit_status status);
