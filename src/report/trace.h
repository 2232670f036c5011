// SPDX-License-Identifier: GPL-2.0-or-later
// A run as a timeline in the Trace Event JSON format, which Perfetto and Chromium open. It is
// written as the intervals come. The caller checks the stream.
#pragma once

#include "report/trace_threads.h"

// All zeros is before the first interval.
struct trace_file {
    struct trace_events events;
    struct trace_threads threads;
    struct table lives; // by process: those whose slice has begun
    struct table notes; // by their hashes: those that were written
    uint64_t end_ns;    // of the last interval
    bool has_begun;
};

void trace_file_add(struct trace_file *trace, FILE *out, const struct interval *interval,
                    bool with_lines);
// Ends what is open, and the file.
void trace_file_finish(struct trace_file *trace, FILE *out);
void trace_file_deinit(struct trace_file *trace);
