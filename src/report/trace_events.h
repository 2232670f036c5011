// SPDX-License-Identifier: GPL-2.0-or-later
// The syntax of Trace Event JSON: one event on each line.
#pragma once

#include "base/table.h"
#include "model/interval.h"
#include "report/syntax/json_writer.h"

struct track {
    pid_t pid;
    pid_t tid;
};

// All zeros, with json.out set, is before the first event.
struct trace_events {
    struct json json;
    bool with_lines;
    uint64_t last_id;
    struct table names; // by a hash of a track and its name: those that were written
};

void trace_events_deinit(struct trace_events *events);

// Leaves the event's object open. `at_ns` is an offset.
void trace_event_open(struct trace_events *events, char phase, const char *category,
                      const char *name, struct track track, uint64_t at_ns);
// Closes its "args", and then it.
void trace_event_close_args(struct trace_events *events);
// The start ('b') or the end ('e') of a slice on a track of its own, with "args" left open.
void trace_event_open_async(struct trace_events *events, char phase, const char *category,
                            const char *name, struct track track, uint64_t id, uint64_t at_ns);
// Names the thread, or for a tid of 0 the process, unless it has that name already.
void trace_event_name(struct trace_events *events, struct track track, const struct text *name);
// The member "stack", outermost first, if there is one.
void trace_event_stack(struct trace_events *events, const struct stack *stack);
