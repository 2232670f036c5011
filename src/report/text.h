// SPDX-License-Identifier: GPL-2.0-or-later
// Batch text: a summary and an aligned table, for people and for awk.
#pragma once

#include <stdio.h>

#include "model/interval.h"
#include "present/columns.h"

// Writes one interval or total, and an empty line. It fails only as layout_init() does: the caller
// checks the stream.
int text_write(FILE *out, const struct interval *interval, const struct table_options *options,
               struct error *error);
// The same, and then the longest waits of its first rows and of those that are held up: for a
// total.
int text_write_total(FILE *out, const struct interval *total, const struct table_options *options,
                     struct error *error);
// The table of regions alone, and an empty line; nothing if there are none.
void text_write_regions(FILE *out, const struct interval *interval, bool with_threads);
