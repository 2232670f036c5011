// SPDX-License-Identifier: GPL-2.0-or-later
// A JVM's list of its Java threads.
#pragma once

#include "base/mem.h"
#include "runtimes/readers/hotspot_layout.h"

// Set `reader` and `layout`, and zero the rest.
struct hotspot_threads {
    const struct runtime_reader *reader;
    const struct hotspot_layout *layout;
    VECTOR(uint64_t) addresses; // of each JavaThread
    uint64_t *tids;
    uint64_t version; // a hash of what changes when a thread comes or goes
    uint64_t read_ns;
};

void hotspot_threads_deinit(struct hotspot_threads *threads);
// These are 0 if there is none. A tid is in the process's own pid namespace.
uint64_t hotspot_threads_find(struct hotspot_threads *threads, pid_t tid);
pid_t hotspot_thread_tid(const struct hotspot_threads *threads, uint64_t thread);
// Its java.lang.Thread.
uint64_t hotspot_thread_object(const struct hotspot_threads *threads, uint64_t thread);
// The thread that owns an ObjectMonitor, which is that of `object`.
uint64_t hotspot_threads_find_owner(struct hotspot_threads *threads, uint64_t monitor,
                                    uint64_t object);
