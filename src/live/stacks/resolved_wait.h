// SPDX-License-Identifier: GPL-2.0-or-later
// A capture once it has been unwound, named and classified. The stacks thread makes it, and passes
// it to the totals thread. It owns a reference to all that it points to.
#pragma once

#include "bpf/contract/shared.h"
#include "live/stacks/leads.h"
#include "model/interval.h"
#include "symbols/return_slots.h"

enum resolved_type {
    RESOLVED_ENDED,
    RESOLVED_OPEN,    // taken while the wait went on, so only its start is known
    RESOLVED_COMMAND, // has only a command line
};

// The waker or a preemptor of one wait.
struct resolved_peer {
    struct peer
        peer; // its serial is filled in by the thread table, and its time by the attribution
    uint32_t slot;
    uint32_t generation;
    double share; // of the wait's blocked or queued part
    bool is_interrupt;
    struct routine_wait last_wait; // of a waker
};

// A contended mutex.
struct lock_reading {
    uint64_t address; // 0 if the wait is for none
    uint64_t read_ns; // when `owner` was read; 0 if it was not
    pid_t owner;      // in the process's own pid namespace; 0 if unknown
    bool timed;
    bool is_polled; // its waiters wake now and then, only to wait again
};

struct resolved_wait {
    struct booked_wait wait;
    uint32_t generation;
    uint32_t place; // of an ended wait, as in struct routine_setting
    uint8_t type;
    uint8_t peer_count;
    pid_t sampled_owner;    // of its mutex, as own_tid, if it was sampled while it went on
    bool holds_gil;         // known only of an open wait
    struct cause causes[2]; // by kind
    struct return_slots slots;
    struct lock_reading lock;
    const struct leads *leads; // may be NULL
    // Of an open wait: when the thread last ran, to a few milliseconds; 0 if unknown. Unlike the
    // wait's start, it can lie before perftop's.
    uint64_t last_ran_ns;
    const struct text *command_line;
    uint64_t captured_ns;
    const struct text *thread_name; // may be NULL
    struct resolved_peer *peers;
};

void resolved_wait_deinit(struct resolved_wait *resolved);
