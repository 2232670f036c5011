// SPDX-License-Identifier: GPL-2.0-or-later
// What the TUI's loop and its requests share. Private to tui.c and tui_requests.c.
#pragma once

#include "cmd/tui.h"
#include "cmd/viewpoint.h"
#include "ui/terminal.h"
#include "ui/ui.h"

struct tui {
    const struct tui_options *options;
    struct terminal *terminal; // NULL once the screen has ended
    struct ui *ui;
    struct viewpoint viewpoint;
    struct filter filter;
    bool quitting;           // by the user, a signal or a terminal that went away
    uint64_t next_step_ns;   // when a snapshot that plays moves on
    struct excerpt *excerpt; // NULL for the live machine
    uint64_t next_look_ns;   // for more in a file that grows

    struct live *live; // NULL for a snapshot
    struct history *history;
    struct total *command_total;
    bool sampling_toggled; // from what the command line asked for
    bool ended;            // it has given its last interval

    VECTOR(char *) unsaved; // names that wait for a completed interval
    struct error save_error;
    uint64_t save_failed_ns; // 0 if the last save worked
};

// A failure is shown on the screen.
void tui_carry_out(struct tui *tui, struct request request);
// Saves under each name that waits.
void tui_save(struct tui *tui);
