// SPDX-License-Identifier: GPL-2.0-or-later
// Turns the signals that end a run into a descriptor to poll.
//
// Those are SIGINT, SIGTERM and, unless it is ignored as under nohup, SIGHUP. Should perftop be
// stuck, another one two seconds or more after the first ends it at once. SIGPIPE and SIGXFSZ
// become write errors. SIGWINCH and SIGTSTP are left to the screen.
#pragma once

#include <stdbool.h>

#include "base/error.h"

// Returns the descriptor, which lasts as long as the process. It is readable once such a signal
// has come, and from then on: take it out of the poll set, and do not read it.
int signals_watch(struct error *error);
bool signals_came(void);
// Restores the terminal, and ends the process by the signal that came, without flushing anything.
_Noreturn void signals_die(void);
// Only the write errors, for a subcommand that has nothing to finish.
void signals_ignore_write_errors(void);

// From now on SIGUSR1 is counted, and does not end the process.
void signals_count_usr1(void);
unsigned signals_usr1_count(void);
