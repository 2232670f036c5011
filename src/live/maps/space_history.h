// SPDX-License-Identifier: GPL-2.0-or-later
// Replays changes to keep each process's address space as it was at the time last asked for. For
// the stacks thread.
//
// A space may lack mappings, but never holds one that the process did not have then.
#pragma once

#include "base/clock.h"
#include "base/table.h"
#include "live/maps/map_changes.h"

// How long a process's space outlasts it, at least, and how often ended ones are looked for.
#define SPACE_HISTORY_GRACE_NS (250 * NS_PER_MS)

// Set the members above the blank line, and zero the rest.
struct space_history {
    struct symbols *symbols;
    // As in struct mappings_options.
    bool (*is_watched)(void *context, pid_t pid);
    void *watch_context;
    // Adds to `changes` all that has happened until now.
    void (*catch_up)(void *context);
    void *context;
    bool is_polled; // no changes come, so only the present can be asked for

    bool is_lazy; // as in mappings_set_lazy()
    struct map_changes changes;
    struct table processes; // by pid
    uint64_t gap_until_ns;
    uint64_t swept_ns;
    unsigned sweeps;
    // Since they were last reset: changes applied, those of unwatched processes, and the time
    // taken.
    uint64_t applied;
    uint64_t excluded;
    uint64_t busy_ns;
};

void space_history_deinit(struct space_history *history);
// As mappings_advance() and mappings_space_at(), once the changes up to time_ns have been added.
void space_history_advance(struct space_history *history, uint64_t time_ns);
struct space *space_history_at(struct space_history *history, pid_t pid, pid_t tid,
                               uint64_t time_ns, bool may_read_proc);
