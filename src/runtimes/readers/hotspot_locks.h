// SPDX-License-Identifier: GPL-2.0-or-later
// Which monitor or java.util.concurrent lock a thread waits for, and who holds it.
//
// A thread says so only while it waits. An ended wait goes by the locks that open waits at the same
// line have shown, and by which of those is on its stack.
#pragma once

#include "runtimes/readers/hotspot_heap.h"
#include "runtimes/readers/hotspot_threads.h"

// Set the first two, and zero the rest.
struct hotspot_locks {
    struct hotspot_heap *heap;
    struct hotspot_threads *threads;
    struct table by_site;
    struct runtime_lock last_monitor;
};

void hotspot_locks_deinit(struct hotspot_locks *locks);
// `site` stands for the line at which the thread waits; 0 if it also waits there for other things.
bool hotspot_locks_find(struct hotspot_locks *locks, uint64_t site, struct runtime_lock *out);
