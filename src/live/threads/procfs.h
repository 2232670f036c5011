// SPDX-License-Identifier: GPL-2.0-or-later
// The little that the totals thread reads from /proc at a refresh. No target can block any of it.
#pragma once

#include "live/threads/thread_table.h"
#include "live/threads/users.h"

struct procfs {
    struct users users;
    size_t rss_cursor;
};

// Fails unless /proc shows perftop's own pid namespace.
int procfs_check(struct error *error);
void procfs_deinit(struct procfs *procfs);
// Rereads the RSS of a bounded number of watched processes: in turn, those that ran or are overdue.
void procfs_refresh_rss(struct procfs *procfs, struct thread_table *thread_table, uint64_t now_ns);
// Fills steal_ns[cpu] with running totals, for the CPUs below `count` that /proc/stat lists.
void procfs_read_steal(uint64_t *steal_ns, size_t count);
