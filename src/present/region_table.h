// SPDX-License-Identifier: GPL-2.0-or-later
// Regions as lines of a table, for the screen and for text alike.
#pragma once

#include "present/explain.h"

// A table lists this many threads under a region, those with the most wall time.
#define REGION_TABLE_THREADS 10

enum region_line {
    REGION_LINE_HEADING,
    REGION_LINE_REGION,
    REGION_LINE_THREAD,
};

// The line holds outside text, and is borrowed for the call.
typedef void region_line_handler(void *context, enum region_line kind, const char *line);

// Leaves out the least needed columns until the table fits the width; 0 stands for any width.
void region_table_write(const struct interval *interval, bool with_threads, int width,
                        region_line_handler *take, void *context);
