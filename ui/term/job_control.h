// SPDX-License-Identifier: GPL-2.0-or-later
// Job control: Ctrl-Z, fg, bg and kill %1.
//
// curses would do this inside a signal handler, and would stop again at the first touch of the
// terminal from the background, so that a stopped job could not be ended.
#pragma once

#include <stdbool.h>

// Call it before curses starts, which then leaves SIGTSTP alone.
void job_control_start(void);
void job_control_end(void);
// Whether a stop was asked for, or one that could not be caught has ended.
bool job_control_was_stopped(void);
// Stops if that was asked for, and stays stopped while in the background, unless end_fd is
// readable. Returns whether the job has the terminal.
bool job_control_wait_for_terminal(int end_fd);
