// SPDX-License-Identifier: GPL-2.0-or-later
// What the resolver has made of a capture. A sighting owns a reference to all that it points to.
#pragma once

#include "bpf/shared.h"
#include "model/interval.h"

enum sighting_type {
    SIGHTING_ENDED,
    SIGHTING_OPEN,    // taken while the wait went on, so only its start is known
    SIGHTING_COMMAND, // has only a command line
};

// The waker or a preemptor of one wait.
struct witness {
    struct peer peer; // its serial is filled in by the roster, and its time by the ledger
    uint32_t slot;
    uint32_t generation;
    double share; // of the wait's blocked or queued part
    bool is_interrupt;
};

// A contended mutex.
struct lock_sight {
    uint64_t address; // 0 if the wait is for none
    uint64_t read_ns; // when `owner` was read; 0 if it was not
    pid_t owner;      // in the process's own pid namespace; 0 if unknown
    bool timed;
};

struct sighting {
    struct kept_wait wait;
    uint32_t generation;
    uint8_t type;
    uint8_t witness_count;
    struct cause causes[2]; // by kind
    struct lock_sight lock;
    const struct text *command_line;
    struct witness *witnesses;
};

void sighting_deinit(struct sighting *sighting);
