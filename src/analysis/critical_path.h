// SPDX-License-Identifier: GPL-2.0-or-later
// The processes of a command in time, and those that its wall time went to.
//
// From the command's end it walks back. A process is taken to have waited for the child that ended
// last before that moment, and so on from that child's start. What is left is its own time, of
// which it passes on the share that it was blocked until another of these processes woke it.
#pragma once

#include "base/mem.h"
#include "model/interval.h"

struct life {
    const struct process *process;
    uint64_t from_ns; // from the span's start, and within the span
    uint64_t to_ns;
    uint64_t critical_ns;
    uint32_t depth; // below the command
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
