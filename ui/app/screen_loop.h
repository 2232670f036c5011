// SPDX-License-Identifier: GPL-2.0-or-later
// The screen's event loop: it draws, and waits for keys, intervals, signals and finished saves.
//
// It needs a terminal that has passed terminal_check(), and setlocale(LC_CTYPE) done. It ends with
// the terminal restored, prints no error, and only borrows what it gets. The options have passed
// options_check_table().
#pragma once

#include "run/loop.h"
#include "ui/app/controller.h"

// Adds the screen to a run's outputs, where it has a thread of its own. A run that ends by itself,
// with its command or at a limit, leaves its total on standard output. `command` may be NULL. The
// caller destroys the controller after the run.
struct controller *screen_loop_attach(struct loop *loop, const struct producer *producer,
                                      const struct options *options,
                                      const struct settings *settings, const struct file_set *files,
                                      struct command *command);
// On the caller's thread. Opens on the total, and follows a file that grows.
int screen_loop_run_file(struct snapshot_range *snapshot, const struct options *options,
                         struct error *error);
