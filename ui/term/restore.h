// SPDX-License-Identifier: GPL-2.0-or-later
// Restores the terminal when a signal kills the process, which curses cannot do from a handler.
//
// The screen's thread arms and disarms it. The other functions are safe in any signal handler.
#pragma once

#include <stdbool.h>

// Remembers the modes that fd has now. Signals that are handled or ignored stay so.
void restore_arm(int fd);
// Adds to what the handler writes. Accepts NULL.
void restore_add(const char *sequence);
void restore_disarm(void);
// For another handler that is about to end the process. It does nothing unless armed.
void restore_now(void);
// Undoes Ctrl-S as Ctrl-C does, so that the screen can be closed.
void restore_resume_output(void);
// Whether the terminal now belongs to another job, whose modes must be left alone.
bool restore_in_background(void);
