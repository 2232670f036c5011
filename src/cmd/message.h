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

// Where -v writes. What would land on the screen is held until message_release_diagnostics().
FILE *message_diagnostics(bool under_screen);
void message_release_diagnostics(void);
