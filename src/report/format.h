// SPDX-License-Identifier: GPL-2.0-or-later
// The one table of output formats: --format, the endings of -o, and help all read it.
#pragma once

#include <stdio.h>

#include "model/columns.h"
#include "model/interval.h"

// The caller checks the stream.
typedef int format_writer(FILE *out, const struct interval *interval,
                          const struct table_options *table, struct error *error);

struct format {
    const char *name;
    const char *ending;
    bool for_people; // other text may stand between its lines
    // Both are NULL in an entry that only reserves its name and ending.
    format_writer *write;
    format_writer *write_total;
};

// What batch writes unless it is told otherwise.
const struct format *format_default(void);
// In any letter case. A format that these return can be written.
int format_find(const char *name, const struct format **out, struct error *error);
// *out is NULL if the ending names no format: the file is a snapshot.
int format_for_path(const char *path, const struct format **out, struct error *error);
// Such as "text, json" or, with `endings`, ".txt, .json".
void format_list(char *out, size_t size, bool endings);
