// SPDX-License-Identifier: GPL-2.0-or-later
// Every process's address space through time, followed by perf's side-band records.
//
// The caller asks in rising order of time. For the stacks thread.
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "symbols/kernel/kallsyms.h"
#include "symbols/symbols.h"

struct mappings;

struct mappings_options {
    struct symbols *symbols;
    // Whether a process's stacks are likely to be asked for, so that its files are worth opening
    // as soon as they are mapped. Others are opened when their first stack comes.
    bool (*is_watched)(void *context, pid_t pid);
    void *context;
    struct kernel_symbols *kernel; // is told of code that comes, goes or changes; may be NULL
    FILE *diagnostics;             // may be NULL
    bool is_polled;                // without records, a space is read again when its map changes
};

int mappings_create(const struct mappings_options *options, struct mappings **out,
                    struct error *error);
void mappings_destroy(struct mappings *mappings);
// Becomes readable when records arrive.
int mappings_fd(const struct mappings *mappings);
// Applies the records up to that time, and forgets processes that had exited by then.
void mappings_advance(struct mappings *mappings, uint64_t time_ns);
// The space of process `pid` as it was then; NULL if that cannot be known. `tid` is a thread of it,
// and may_read_proc is false while reading its memory map could block. The space is borrowed until
// the next call.
struct space *mappings_space_at(struct mappings *mappings, pid_t pid, pid_t tid, uint64_t time_ns,
                                bool may_read_proc);
// Makes the kernel's names those of that time, or with UINT64_MAX of the present.
void mappings_kernel_at(struct mappings *mappings, uint64_t time_ns);
// Call it when CPUs have come or gone.
void mappings_reopen(struct mappings *mappings);
// Side-band records that were dropped, and mappings and files that could not be read, so far.
uint64_t mappings_lost(const struct mappings *mappings);
// While it is set, a watched process's files too are opened only when a stack needs them, though
// they may be gone by then.
void mappings_set_lazy(struct mappings *mappings, bool is_lazy);
// The part of the time since the last call that went to unwatched processes. wakeup_ns is what the
// caller has spent on being woken for records.
uint64_t mappings_take_excluded_ns(struct mappings *mappings, uint64_t wakeup_ns);
