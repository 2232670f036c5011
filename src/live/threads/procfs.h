// SPDX-License-Identifier: GPL-2.0-or-later
// The little that the totals thread reads from /proc at a refresh. No target can block any of it.
#pragma once

#include "base/small_file.h"
#include "live/threads/thread_table.h"
#include "live/threads/users.h"

struct procfs {
    struct users users;
    size_t rss_cursor;
};

// Running totals, to a tick.
struct cpu_times {
    uint64_t busy_ns;
    uint64_t steal_ns; // UNKNOWN for a CPU that /proc/stat does not list
};

// Fails unless /proc shows perftop's own pid namespace.
int procfs_check(struct error *error);
void procfs_deinit(struct procfs *procfs);
// Rereads the RSS of a bounded number of watched processes: in turn, those that ran or are overdue.
void procfs_refresh_rss(struct procfs *procfs, struct thread_table *thread_table, uint64_t now_ns);
// For the CPUs from 0 to below `count`.
void procfs_read_cpu_times(struct kept_file *file, struct cpu_times *times, size_t count);
