// SPDX-License-Identifier: GPL-2.0-or-later
// Carries out what the keys ask for beyond the views: filters, sampling, saves and moves in time.
//
// It holds the state of an open screen, which screen_loop.c sets up. Only the screen's thread uses
// it, except that each save of a run is written by a thread of its own.
#pragma once

#include <signal.h>

#include "options/options.h"
#include "run/output.h"
#include "ui/app/late_frames.h"
#include "ui/app/playhead.h"
#include "ui/app/remembered.h"
#include "ui/app/ui.h"
#include "ui/term/terminal.h"

// Saves of a run that may be under way at once. Each holds a copy of the history.
#define MAX_SAVES 4

struct command;
struct file_set;
struct snapshot_range;

struct save {
    char *path; // NULL if this one is free
    const struct options *options;
    bool is_live;
    struct source *source; // NULL while it waits for a completed interval
    struct job_thread job;
};

struct controller {
    struct output output; // only in a run
    const struct options *options;
    struct terminal *terminal; // NULL once the screen has ended
    struct ui *ui;
    struct remembered remembered;
    struct playhead playhead;
    struct late_frames late_frames; // while the terminal is open
    struct filter filter;
    int signal_fd;
    sigset_t usual_signals;          // the mask of the thread that made it
    bool quitting;                   // by the user, a signal or a terminal that went away
    uint64_t next_renewal_ns;        // when a total that grows may be shown anew
    uint64_t next_step_ns;           // when a snapshot that plays moves on
    struct snapshot_range *snapshot; // NULL in a run
    uint64_t next_look_ns;           // for more in a file that grows

    const struct file_set *files; // of -o, which a save must not replace
    struct command *command;      // its output is shown once the screen closes; may be NULL
    struct history *history;      // NULL for a snapshot
    const struct interval *total; // of a command, from the end of the run
    uint64_t focus_serial;        // as the producer knows it
    bool shows_groups;            // likewise
    bool annotating;              // the producer keeps an annotation up to date
    bool sampling_toggled;        // from what the command line asked for
    bool run_failed;
    bool ended; // the run has given its last interval

    int failure; // the first that ends the screen, with its error
    struct error error;

    struct save saves[MAX_SAVES];
    VECTOR(struct job_thread *) overdue_probes; // of paths on a mount that hangs
    struct error save_error;
    uint64_t save_failed_ns; // 0 if no save has failed
};

// Accepts NULL.
void controller_destroy(struct controller *controller);
// A failure is shown on the screen.
void controller_carry_out(struct controller *controller, struct ui_request request);
// Starts each save that waits, on a thread of its own.
void controller_start_saves(struct controller *controller);
// Waits for one that was started, as job_thread_wait() does, and says how it went.
void controller_finish_save(struct controller *controller, struct save *save);
