// SPDX-License-Identifier: GPL-2.0-or-later
// What the screen is to show, and how the user has asked to see it.
#pragma once

#include "analysis/kills.h"
#include "analysis/root_causes.h"
#include "model/source.h"
#include "model/stalls.h"
#include "present/columns.h"
#include "present/summary.h"
#include "ui/term/theme.h"

// The intervals that the user can move along.
struct timeline {
    const struct source *source; // borrowed, for its activity; NULL for none
    struct source_range range;
    uint64_t index;  // the one on the screen
    bool unfiltered; // its activity also counts threads that the filter hides
    bool growing;    // a file that is not finished
};

// Where the interval on the screen stands in its source.
struct position {
    const char *file_name; // NULL for the live machine
    uint64_t delay_ns;
    uint64_t renewal_ns; // a total that grows is shown anew at most this often
    uint64_t number;     // from 1
    uint64_t count;
    bool paused;
    bool total;
    struct timeline timeline;
};

#define MACHINE_HISTORY 24

// The latest intervals of the live machine, oldest first.
struct machine_history {
    struct machine_moment {
        struct machine_figures figures;
        uint64_t elapsed_ns;
    } moments[MACHINE_HISTORY];
    size_t count;
};

// What the user has chosen on the screen, and the settings file remembers.
struct choices {
    char columns[512]; // names between commas; empty for the default
    char sort[128];    // a column's name, after a minus if it is reversed; likewise
    enum theme theme;
    bool are_columns_given;  // they began as --columns, which is for one run
    const char *last_column; // that was ticked; may be NULL
};

struct debuginfo;

struct scene {
    struct debuginfo *sources; // of the lines on the page of a stack; may be NULL
    const struct session *session;
    const struct interval *interval; // NULL until the first one comes
    struct summary summary;          // of that interval
    struct kill_list kills;          // in that interval
    struct root_causes causes;       // likewise
    struct kill_list recent_kills;   // of the live machine, which outlast their intervals
    struct stall_list stalls;        // of the whole run or file, whichever interval is shown
    struct position position;
    struct table_options table;
    struct choices choices;
    struct machine_history history;
    struct table standing_notes; // the hashes of those that hold for the whole run
    bool hide_kernel;
    bool hide_idle;
    bool unfolded; // the frames of interpreters are shown
};
