// SPDX-License-Identifier: GPL-2.0-or-later
// The threads' tracks of a trace: each wait whose times are known, and the rest as sums.
#pragma once

#include "report/trace_events.h"

// All zeros is ready for use.
struct trace_threads {
    struct table open; // by thread: the wait that has yet to end, and to be written
};

void trace_threads_add(struct trace_threads *threads, struct trace_events *events,
                       const struct interval *interval);
// Writes the waits that are still open.
void trace_threads_finish(struct trace_threads *threads, struct trace_events *events);
void trace_threads_deinit(struct trace_threads *threads);
