// SPDX-License-Identifier: GPL-2.0-or-later
// What the TUI's loop and its requests share. Private to tui.c and tui_requests.c.
#pragma once

#include <signal.h>

#include "options/options.h"
#include "run/output.h"
#include "ui/app/playhead.h"
#include "ui/app/screen_loop.h"
#include "ui/app/ui.h"
#include "ui/term/terminal.h"

// Saves of a run that may be under way at once. Each holds a copy of the history.
#define TUI_MAX_SAVES 4

struct save {
    char *path; // NULL if this one is free
    struct options options;
    struct source *source; // NULL while it waits for a completed interval
    struct task task;
};

struct tui {
    struct output output; // only in a run
    struct tui_options options;
    struct terminal *terminal; // NULL once the screen has ended
    struct ui *ui;
    struct playhead playhead;
    struct filter filter;
    int signal_fd;
    sigset_t usual_signals;                // the mask of the thread that made it
    bool quitting;                         // by the user, a signal or a terminal that went away
    uint64_t next_renewal_ns;              // when a total that grows may be shown anew
    uint64_t next_step_ns;                 // when a snapshot that plays moves on
    struct snapshot_range *snapshot_range; // NULL in a run
    uint64_t next_look_ns;                 // for more in a file that grows

    struct history *history;      // NULL for a snapshot
    const struct interval *total; // of a command, from the end of the run
    uint64_t focus_serial;        // as the producer knows it
    bool annotating;              // the producer keeps an annotation up to date
    bool sampling_toggled;        // from what the command line asked for
    bool run_failed;
    bool ended; // the run has given its last interval

    struct save saves[TUI_MAX_SAVES];
    struct error save_error;
    uint64_t save_failed_ns; // 0 if no save has failed
};

// A failure is shown on the screen.
void tui_carry_out(struct tui *tui, struct request request);
// Starts each save that waits, on a thread of its own.
void tui_start_saves(struct tui *tui);
// Waits for one that was started, as task_wait() does, and says how it went.
void tui_finish_save(struct tui *tui, struct save *save);
