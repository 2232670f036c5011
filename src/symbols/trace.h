// SPDX-License-Identifier: GPL-2.0-or-later
// Traces are interned, so that a stack seen before, in any process, is named only once.
#pragma once

#include "symbols/module.h"

struct trace_frame {
    struct module *module;   // NULL in generated code
    uint64_t offset;         // in the file, or in the mapping of generated code
    const struct text *name; // of generated code, if its runtime gave one
};

// The frames are innermost first, and borrowed. The caller owns the result.
struct trace *traces_intern(struct table *traces, const struct trace_frame *frames, size_t count,
                            bool cut);
void traces_trim(struct table *traces);
void traces_deinit(struct table *traces);
