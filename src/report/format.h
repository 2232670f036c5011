// SPDX-License-Identifier: GPL-2.0-or-later
// The one table of output formats: --format, the endings of -o, and help all read it.
#pragma once

#include <stdio.h>

#include "analysis/flame.h"
#include "present/columns.h"
#include "report/metrics.h"
#include "report/trace.h"

// What the user chose for the formats, and what one output remembers between its intervals.
// Set the choices, which are borrowed, and zero the rest.
struct formatter {
    struct table_options table;
    enum flame_kind stacks;
    bool has_region_rows; // in CSV
    bool has_heading;
    struct metrics metrics;
    struct trace_file trace;
};

static inline void formatter_deinit(struct formatter *formatter)
{
    metrics_deinit(&formatter->metrics);
    trace_file_deinit(&formatter->trace);
}

// The caller checks the stream.
typedef int format_writer(FILE *out, const struct interval *interval, struct formatter *formatter,
                          struct error *error);

format_writer csv_write;
format_writer prometheus_write;

struct format {
    const char *name;
    const char *ending; // NULL if none chooses it
    bool for_people;    // other text may stand between its lines
    bool binary;
    bool has_stacks;
    // Each writing supersedes the last: a file is replaced, and any user's collector may read it.
    bool for_collector;
    format_writer *write; // NULL if it is written only once, for the whole run
    format_writer
        *write_total; // NULL if it takes each interval, even of a snapshot or with --total
    void (*finish)(FILE *out, struct formatter *formatter); // after the last; may be NULL
};

// The text of `perftop why`. No option or ending chooses it.
extern const struct format format_why;

// What batch writes unless it is told otherwise.
const struct format *format_default(void);
// In any letter case.
int format_find(const char *name, const struct format **out, struct error *error);
// NULL if the ending names no format: the file is a snapshot.
const struct format *format_for_path(const char *path);
// Such as "text, json" or, with `endings`, ".txt, .json".
void format_list(char *out, size_t size, bool endings);
