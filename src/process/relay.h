// SPDX-License-Identifier: GPL-2.0-or-later
// Holds back a command's output while the screen is in use.
//
// A process of its own empties the pipe into a temporary file. It outlives perftop if it must, so
// the command never blocks or meets a closed pipe, and a crash of perftop loses nothing.
#pragma once

struct relay {
    int input;   // for the command to write to; the caller closes it
    int control; // -1 when there is no relay
};

// Returns 0 or a negative errno. Call it before any thread exists.
int relay_start(struct relay *relay);
// Returns once all that was written so far is on standard output. What comes later follows it.
void relay_end(struct relay *relay);
