// SPDX-License-Identifier: GPL-2.0-or-later
// The loop that feeds the screen from a source, and carries out what the screen asks for.
//
// Both entry points need a terminal on standard output, and setlocale(LC_CTYPE) done. They return
// 0 or a negative errno with the terminal restored, print no error, and only borrow what they get.
#pragma once

#include "live/live.h"
#include "model/columns.h"
#include "model/flame.h"
#include "model/source.h"

struct command;
struct excerpt;
struct outputs;

struct tui_options {
    struct table_options table;  // already checked by layout_init()
    const struct filter *filter; // the one in force; never NULL
    enum flame_kind stacks;      // for the files that w saves
    uint64_t delay_ns;
    uint32_t sample_hz; // live: 0 if sampling starts off
    enum call_graph call_graph;
    bool verbose;
    struct outputs *outputs; // live: gets every interval, and the caller finishes it; may be NULL
    struct command *command; // live: already released, and the caller reaps it; may be NULL
    const char *file_name;   // a snapshot's, for the header
};

// Fails, with the remedy, if this terminal cannot show the TUI. Call it before a run starts.
int tui_check_terminal(struct error *error);
// `live` is started. It has given its last interval on return. A run that ends by itself, with
// its command or at a limit, leaves its total on standard output.
int tui_run_live(struct live *live, const struct tui_options *options, struct error *error);
// Opens on the total, and follows a file that grows.
int tui_run_file(struct excerpt *excerpt, const struct tui_options *options, struct error *error);
