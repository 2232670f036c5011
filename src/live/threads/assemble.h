// SPDX-License-Identifier: GPL-2.0-or-later
// Writes the roster's watched processes, threads and cgroups into an interval.
#pragma once

#include "live/threads/thread_table.h"
#include "live/threads/users.h"

struct assembly {
    struct thread_table *thread_table;
    struct user_cache *users;
    uint64_t cut_ns;
    uint64_t session_start_ns;
    uint64_t boot_realtime_ns;
};

// The interval borrows from the roster: seal it before roster_end_interval().
void assemble_processes(const struct assembly *assembly, struct interval *interval);
