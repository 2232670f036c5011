// SPDX-License-Identifier: GPL-2.0-or-later
// What the screen is to show, and how the user has asked to see it.
#pragma once

#include "model/columns.h"
#include "model/interval.h"

// Where the interval on the screen stands in its source.
struct position {
    const char *file_name; // NULL for the live machine
    uint64_t delay_ns;
    uint64_t number; // from 1
    uint64_t count;
    bool paused;
    bool total;
};

struct scene {
    const struct session *session;
    const struct interval *interval; // NULL until the first one comes
    struct position position;
    struct table_options table;
    bool hide_kernel;
    bool hide_idle;
};
