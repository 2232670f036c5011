// SPDX-License-Identifier: GPL-2.0-or-later
// The program after "--": a child that waits before exec, so that it is watched from its start.
//
// perftop never signals it. It starts as perftop itself did, but for capabilities. Create it while
// perftop has one thread.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct command;

enum command_streams {
    COMMAND_INHERITS,
    COMMAND_STDOUT_TO_STDERR,
    // It is kept off the terminal. Its output is held, without blocking it, until it is shown.
    COMMAND_CAPTURED,
};

// It borrows argv.
int command_create(char *const *argv, enum command_streams streams, struct command **out,
                   struct error *error);
pid_t command_pid(const struct command *command);
// Lets it exec. If that fails, command_status() is 126 or 127.
int command_release(struct command *command, struct error *error);
// Readable once it has exited, and from then on.
int command_fd(const struct command *command);
// As a shell gives it: 128+N for a signal. -1 while it runs. Never blocks.
int command_status(struct command *command);
// Prints the captured output, so call it once the terminal is restored. Later output is not held.
void command_show_output(struct command *command);
// Shows the output too. A command that still runs goes on, and so does its output; one that was
// never released never runs. Accepts NULL.
void command_destroy(struct command *command);
