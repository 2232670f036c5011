// SPDX-License-Identifier: GPL-2.0-or-later
// Resolves a filter against the live machine, and puts it into force. For the totals thread.
#pragma once

#include "live/threads/thread_table.h"
#include "model/filter.h"

// Serials, not ids, so that a reused pid does not inherit the filter.
struct live_filter {
    struct table processes; // by serial
    struct table threads;
    bool children;
    bool by_uid;
    uid_t uid;
    VECTOR(struct filter_cgroup) cgroups;
    const struct text *description;
    VECTOR(const struct text *) notes;
    VECTOR(char *) v1_directories; // whose members are the processes
};

// The thread table must be up to date. Fails, leaving *live_filter empty, if the filter names
// anything that does not exist.
int live_filter_resolve(struct live_filter *live_filter, const struct filter *filter,
                        const struct thread_table *thread_table, struct error *error);
void live_filter_deinit(struct live_filter *live_filter);
// Restricts every later filter to this process and its descendants.
int live_filter_mark_command(struct thread_table *thread_table, pid_t pid, struct error *error);
// Whether it names pids or tids, and none of their threads is left.
bool live_filter_has_exited(const struct live_filter *live_filter,
                            const struct thread_table *thread_table);
// The thread table borrows from the filter until the next one is applied.
int live_filter_apply(struct live_filter *live_filter, struct thread_table *thread_table,
                      struct error *error);
// Brings the members of v1 groups up to date, since the kernel's hooks do not follow those.
int live_filter_follow_members(struct live_filter *live_filter, struct thread_table *thread_table,
                               struct error *error);
