// SPDX-License-Identifier: GPL-2.0-or-later
// The screen: it shows a run or a snapshot, and carries out what the keys ask for.
//
// It needs a terminal on standard output, and setlocale(LC_CTYPE) done. It ends with the terminal
// restored, prints no error, and only borrows what it gets. In a run it is one of the loop's
// outputs, on a thread of its own; for a snapshot it runs on the caller's.
#pragma once

#include "analysis/flame.h"
#include "model/filter.h"
#include "model/source.h"
#include "present/columns.h"

struct command;
struct snapshot_range;
struct loop;
struct outputs;
struct tui;

struct tui_options {
    struct table_options table;  // already checked by layout_init()
    const struct filter *filter; // the one in force; never NULL
    enum flame_kind stacks;      // for the files that w saves
    uint64_t delay_ns;
    double cpu_share;        // of one CPU, for all of perftop; 0 for the default
    uint32_t sample_hz;      // live: 0 if sampling starts off
    struct outputs *outputs; // live: the files that w must not replace; may be NULL
    struct command *command; // live: its output is shown once the screen ends; may be NULL
    const char *file_name;   // a snapshot's, for the header
};

// Fails, with the remedy, if this terminal cannot show the TUI. Call it before a run starts.
int tui_check_terminal(struct error *error);
// Adds the screen to the loop's outputs. A run that ends by itself, with its command or at a limit,
// leaves its total on standard output.
struct tui *tui_create(const struct session *session, const struct tui_options *options,
                       struct loop *loop);
// Accepts NULL.
void tui_destroy(struct tui *tui);
// Opens on the total, and follows a file that grows.
int tui_run_file(struct snapshot_range *snapshot_range, const struct tui_options *options,
                 struct error *error);
