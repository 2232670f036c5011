// SPDX-License-Identifier: GPL-2.0-or-later
// What the user chose for the formats, and what one output remembers between its intervals.
#pragma once

#include "analysis/flame.h"
#include "present/columns.h"
#include "report/metrics.h"

// Set the choices, which are borrowed, and zero the rest.
struct formatter {
    struct table_options table;
    enum flame_kind stacks;
    bool has_heading;
    struct metrics metrics;
};

static inline void formatter_deinit(struct formatter *formatter)
{
    metrics_deinit(&formatter->metrics);
}
