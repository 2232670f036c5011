// SPDX-License-Identifier: GPL-2.0-or-later
// Copies parts of one interval for another. Texts and stacks are borrowed, as before sealing.
#pragma once

#include "model/interval.h"

// An unsealed interval with the session, times, losses and filter of `model`, and no arrays.
struct interval *interval_create_like(const struct interval *model);
// An unsealed one with all that it has.
struct interval *interval_copy(const struct interval *model);
// Adds a note to a sealed interval to which the caller holds the only reference.
void interval_add_note(const struct interval *interval, const char *note);
struct deadlock *deadlocks_copy(struct arena *arena, const struct deadlock *deadlocks,
                                size_t count);
void thread_copy(struct arena *arena, struct thread *to, const struct thread *from);

// For whoever keeps a process beyond its interval: `held` has references of its own, and no
// threads. It starts as all zeros, and a NULL `process` releases it.
void process_hold(struct process *held, const struct process *process);

// A table of held cgroups, by id.
void cgroup_table_put(struct table *table, const struct cgroup *cgroup);
// False if it has none with that id.
bool cgroup_table_remove(struct table *table, uint64_t id);
// Makes them the cgroups of an unsealed interval.
void cgroup_table_read(const struct table *table, struct interval *interval);
// Removes the oldest of those that `latest` does not list, and leaves about `spared` of them. For
// each id that goes, `successors` gets its nearest ancestor that stays, borrowed from the table.
void cgroup_table_prune(struct table *table, const struct interval *latest, size_t spared,
                        struct table *successors);
// The id itself if it has no successor.
uint64_t cgroup_table_successor(const struct table *successors, uint64_t id);
void cgroup_table_deinit(struct table *table);

// A thread, and the held process that it belongs to.
struct placed_thread {
    const struct process *process;
    struct thread thread;
};

// Sorts them, and makes them the processes and threads of an unsealed interval.
void interval_place_threads(struct interval *interval, struct placed_thread *placed, size_t count);
