// SPDX-License-Identifier: GPL-2.0-or-later
// Restores the terminal when a signal kills the process, which curses cannot do from a handler.
#pragma once

// Remembers the modes that fd has now. Signals that are handled or ignored stay so.
void rescue_arm(int fd);
// Adds to what the handler writes. Accepts NULL.
void rescue_add(const char *sequence);
void rescue_disarm(void);
