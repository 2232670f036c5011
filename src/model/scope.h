// SPDX-License-Identifier: GPL-2.0-or-later
// A part of an interval that a view looks into: a cgroup's subtree, a process or a thread.
#pragma once

#include "model/interval.h"

// Its parts intersect. All zeros is everything.
struct scope {
    uint64_t cgroup_id;
    uint64_t process_serial;
    uint64_t thread_serial;
};

// A scope, applied to one interval. It remembers its last cgroup, which the next thread most likely
// shares. Initialise the first two members.
struct scope_walk {
    const struct interval *interval;
    struct scope scope;
    uint64_t last_cgroup_id;
    bool last_within;
};

static inline bool scope_has_process(const struct scope *scope, const struct process *process)
{
    return !scope->process_serial || scope->process_serial == process->serial;
}

static inline bool scope_has_thread(const struct scope *scope, const struct thread *thread)
{
    return !scope->thread_serial || scope->thread_serial == thread->serial;
}

bool scope_has_cgroup(struct scope_walk *walk, uint64_t cgroup_id);
// What the thread used within the scope's cgroups; NULL if it was never there. The result belongs
// to the interval or to the arena.
const struct usage *scope_usage(struct scope_walk *walk, const struct thread *thread,
                                struct arena *arena);
