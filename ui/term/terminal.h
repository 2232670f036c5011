// SPDX-License-Identifier: GPL-2.0-or-later
// The terminal on standard output. Only this module knows curses.
//
// While it is open, the terminal is restored on any signal that kills the process.
// One may be open at a time.
#pragma once

#include "base/error.h"
#include "ui/term/grid.h"
#include "ui/term/keys.h"
#include "ui/term/theme.h"

struct terminal;

// Whether terminal_open() would find a usable kind of terminal. It writes nothing.
int terminal_check(struct error *error);
int terminal_open(struct terminal **out, struct error *error);
void terminal_close(struct terminal *terminal);

// Poll it for input, and for the hang-up of a terminal that has gone.
int terminal_fd(const struct terminal *terminal);
// Never blocks. INPUT_NONE once there is no more; call it also after a signal, for a resize.
struct input terminal_read(struct terminal *terminal);
// Call it after a signal. On Ctrl-Z it restores the terminal, and returns once the job is in the
// foreground again. False if the job must end in the background, as when end_fd is readable.
bool terminal_obey_stops(struct terminal *terminal, int end_fd);

// An empty grid of the terminal's size, to draw on and then flush.
struct grid *terminal_begin(struct terminal *terminal);
void terminal_flush(struct terminal *terminal);
// Makes the next flush write everything.
void terminal_invalidate(struct terminal *terminal);
// As far as the terminal can show it.
void terminal_set_theme(struct terminal *terminal, enum theme theme);
