// SPDX-License-Identifier: GPL-2.0-or-later
// The processes of a command in time, and those that its wall time went to.
//
// From a process's end it walks back: the process is taken to have waited for the child that ended
// last before that moment, and so on from that child's start. A child counts only for the time that
// it needed, which leaves out its waits for a parent or a sibling: so a pipeline's last stage, or a
// server that is killed at the end, gives way to the children beside it.
#pragma once

#include "base/mem.h"
#include "model/interval.h"

struct life {
    const struct process *process;
    uint64_t from_ns; // from the span's start, and within the span
    uint64_t to_ns;
    uint64_t critical_ns;
    uint64_t children_ns; // of its life, the time that those on the path lived
    uint32_t depth;       // below the command
};

// One process, or all the brief ones of one command.
struct critical_step {
    const struct life *life; // that took the most
    uint64_t ns;
    size_t count;
};

struct critical_path {
    VECTOR(struct life) lives;          // each before its children, and those by their starts
    VECTOR(struct critical_step) steps; // longest first; they add up to wall_ns
    uint64_t wall_ns;
    bool is_partial; // the span no longer lists each process
};

// It borrows the interval. It is empty if that does not have the command.
void critical_path_init(struct critical_path *path, const struct interval *interval);
void critical_path_deinit(struct critical_path *path);
