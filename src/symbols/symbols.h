// SPDX-License-Identifier: GPL-2.0-or-later
// From a process's mappings and a copy of its stack to function names. Make a space (space.h) for
// each process, unwind a stack in it to a trace (trace.h), and ask the trace for its names.
//
// The stacks thread owns the struct symbols and all that is made from it. A target's files are
// untrusted: whatever is wrong with one costs that module its names, and nothing more.
#pragma once

#include "symbols/space.h"
#include "symbols/trace.h"

// The caches of modules and traces that all address spaces share.
struct symbols;

struct symbols_options {
    unsigned workers;    // that load symbol tables; 0 for the default
    bool without_helper; // for input that cannot block
    // Exported symbols that give a language runtime away, most telling first. NULL ends them.
    const char *const *marks;
};

struct symbols *symbols_create(const struct symbols_options *options);
// Destroy its spaces first.
void symbols_destroy(struct symbols *symbols);
// Trims the caches to their bounds. Call it now and then.
void symbols_trim(struct symbols *symbols);
// Starts the helper process, and notices when a hung call returns. Call it often.
void symbols_poll(struct symbols *symbols);
// A note that names the mounts and memory maps that hang, or NULL. Borrowed until the next call.
const struct text *symbols_note(struct symbols *symbols);
// How often mappings, or a mapped file, could not be read.
uint64_t symbols_lost(const struct symbols *symbols);
// A process that has mapped a marked file since it was last asked for, or 0.
pid_t symbols_take_marked(struct symbols *symbols);
// The helper's CPU time. Any thread may ask.
uint64_t symbols_helper_cpu_ns(const struct symbols *symbols);
// Through the helper, as process_memory_read() does. False unless it got them all.
bool symbols_read_memory(struct symbols *symbols, pid_t pid, uint64_t address, void *out,
                         uint32_t size);
