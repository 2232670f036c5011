// SPDX-License-Identifier: GPL-2.0-or-later
// A part of an interval that a view looks into: a cgroup's subtree, a process or a thread.
#pragma once

#include "analysis/rollup.h"
#include "analysis/stall_sum.h"

// Which waits count as the same. A verdict, a detail and a limit always set them apart; a holder, a
// cgroup and being an estimate never do.
enum wait_grain {
    GRAIN_STACK,
    GRAIN_BRIEF,  // as by stack, but the waits for one file, or for a CPU, are one
    GRAIN_OBJECT, // by reason and object; idle waits by reason alone
};

// Neither is ever 0.
uint64_t wait_key(const struct cause *cause, enum wait_grain grain);
uint64_t process_command_key(const struct process *process);

// Its parts intersect. All zeros is everything.
struct scope {
    uint64_t cgroup_id;
    uint64_t process_serial;
    uint64_t thread_serial;
    uint64_t command_key; // process_command_key()
    uint64_t idle_key;    // thread_idle_key()
    uint64_t wait_key;    // threads that had a wait with this key, at GRAIN_OBJECT
    uint64_t v1_group;    // the id of its state
};

// A scope, applied to one interval. It remembers its last cgroup, which the next thread most likely
// shares. Initialise the first two members.
struct scope_walk {
    const struct interval *interval;
    struct scope scope;
    uint64_t last_cgroup_id;
    bool last_within;
    // Where scope_next() stands.
    const struct process *process;
    const struct thread *thread;
};

// Whether it is in the group of v1 that has this id, or below that.
bool process_has_v1_group(const struct process *process, uint64_t id);

static inline bool scope_has_process(const struct scope *scope, const struct process *process)
{
    return (!scope->process_serial || scope->process_serial == process->serial) &&
           (!scope->v1_group || process_has_v1_group(process, scope->v1_group)) &&
           (!scope->command_key || scope->command_key == process_command_key(process));
}

bool thread_has_wait(const struct thread *thread, uint64_t key);

static inline bool scope_has_thread(const struct scope *scope, const struct thread *thread)
{
    return (!scope->thread_serial || scope->thread_serial == thread->serial) &&
           (!scope->idle_key || scope->idle_key == thread_idle_key(thread)) &&
           (!scope->wait_key || thread_has_wait(thread, scope->wait_key));
}

bool scope_has_cgroup(struct scope_walk *walk, uint64_t cgroup_id);

// Whether it is time off a CPU, within the scope's cgroups.
static inline bool scope_has_wait(struct scope_walk *walk, const struct thread *thread,
                                  const struct wait *wait)
{
    return wait->ns && wait->cause.kind != KIND_RUN &&
           (!walk->scope.cgroup_id ||
            scope_has_cgroup(walk, cause_cgroup_id(&wait->cause, thread)));
}

// Steps to the next thread, whatever its cgroup. False after the last.
bool scope_next(struct scope_walk *walk);
// What the thread used within the scope's cgroups; NULL if it was never there. The result belongs
// to the interval or to the arena.
const struct usage *scope_usage(struct scope_walk *walk, const struct thread *thread,
                                struct arena *arena);
