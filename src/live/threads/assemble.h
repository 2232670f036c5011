// SPDX-License-Identifier: GPL-2.0-or-later
// Writes the thread table's watched processes, threads and cgroups into an interval. For the totals
// thread.
#pragma once

#include "live/threads/thread_table.h"
#include "live/threads/users.h"

struct assemble_input {
    struct thread_table *thread_table;
    struct users *users;
    uint64_t cut_ns;
    uint64_t session_start_ns;
    uint64_t boot_realtime_ns;
};

// The interval borrows from the thread table: seal it before thread_table_end_interval().
void assemble_processes(const struct assemble_input *input, struct interval *interval);
