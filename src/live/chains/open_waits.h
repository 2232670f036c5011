// SPDX-License-Identifier: GPL-2.0-or-later
// What is remembered of open waits between refreshes, to follow them again without another capture.
// For the totals thread.
#pragma once

#include "live/threads/thread_table.h"

// It holds references.
struct open_wait {
    uint32_t slot;
    uint64_t serial;
    uint64_t start_ns;
    struct cause cause; // as it was captured
    const struct leads *leads;
};

// All zeros is ready for use.
struct open_waits {
    // By thread: the latest that was a stall or had leads, and any of a thread that is not watched.
    struct table by_serial;
};

void open_waits_deinit(struct open_waits *waits);
// For each resolved wait as it comes, even if it began after the cut.
void open_waits_note(struct open_waits *waits, struct tracked_thread *thread,
                     const struct resolved_wait *resolved);
// Forgets those that are over.
void open_waits_sweep(struct open_waits *waits, const struct thread_table *table, uint64_t cut_ns);
// NULL if it has exited.
struct tracked_thread *open_wait_thread(const struct open_wait *wait,
                                        const struct thread_table *table);
