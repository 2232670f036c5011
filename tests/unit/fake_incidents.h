// SPDX-License-Identifier: GPL-2.0-or-later
// Parts of hangs, to add to a fake's interval of one second. Each process has one thread, and each
// call returns the number of its last link.
#pragma once

#include "base/clock.h"
#include "tests/unit/fake.h"

struct scripted_wait {
    enum reason reason;
    enum detail detail;
    const char *object;   // may be NULL
    const char *function; // likewise
    const char *limit;    // likewise
    bool idle;
    bool guessed;
    unsigned ms; // for a wait that has ended; 0 for one that is open throughout
};

#define WAIT(...) ((struct scripted_wait){.reason = __VA_ARGS__})
#define AWAITS_REPLY(address) REASON_SOCKET, DETAIL_REPLY, address

// One more wait of the latest thread. With a `next` of 0 it has no link.
uint32_t incident_wait(struct fake *fake, struct scripted_wait wait, uint32_t next);
// A process that does nothing else.
uint32_t incident_waiter(struct fake *fake, pid_t pid, const char *comm, struct scripted_wait wait,
                         uint32_t next);
// One that sleeps in `function`, with the link of a root.
uint32_t incident_sleeper(struct fake *fake, pid_t pid, const char *comm, const char *function);
// curl (13) waits for nginx (12), that for postgres (11), and that for the idle postgres (10).
uint32_t incident_tiers(struct fake *fake);
// left (40) and right (41) wait for each other's file lock.
uint32_t incident_cycle(struct fake *fake);
