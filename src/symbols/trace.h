// SPDX-License-Identifier: GPL-2.0-or-later
// A trace is an unwound stack, as modules and offsets. It is immutable, reference-counted and
// interned, so a stack seen before, in any process, is named only once. For the stacks thread.
#pragma once

#include "model/frame.h"

#define TRACE_MAX_FRAMES 448

struct trace;

// What to do about a symbol table that is still loading.
enum naming {
    NAMING_IF_LOADED, // give no name
    NAMING_WAIT,
    NAMING_NOW, // do without the table
};

void trace_unref(struct trace *trace);
// Whether its innermost frame is known to be neither in glibc nor in a program that is linked with
// it. Accepts NULL.
bool trace_ends_outside_glibc(const struct trace *trace);

struct trace_names {
    const struct frame *const *frames; // outermost first; borrowed until the trace is next named
    size_t count;
    bool cut;         // the outer frames are missing
    bool provisional; // some are offsets only for now
};

// False if it must be asked again.
bool trace_names(struct trace *trace, enum naming naming, struct trace_names *out);

// The rest is for this directory.
struct trace_frame {
    struct module *module;     // NULL in generated code
    uint64_t offset;           // in the file, or in the mapping of generated code
    const struct text *name;   // of generated code, if its runtime gave one
    const struct frame *ready; // in place of all that, from a runtime's own records
};

// The frames are innermost first, and borrowed. The caller owns the result.
struct trace *trace_intern(struct table *traces, const struct trace_frame *frames, size_t count,
                           bool cut);
void trace_table_trim(struct table *traces);
void trace_table_deinit(struct table *traces);
