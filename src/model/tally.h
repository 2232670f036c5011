// SPDX-License-Identifier: GPL-2.0-or-later
// The running sums of one thread of a total. All zeros is an empty tally.
//
// It holds its own references to texts and stacks.
#pragma once

#include "model/interval.h"

// Further causes keep their kind, reason and cgroup, and lose the rest.
#define TALLY_MAX_WAITS 8192
// Further peers share one entry for each role, with this serial and no ids.
#define TALLY_MAX_PEERS 1024
#define TALLY_OTHER_PEERS_SERIAL UINT64_MAX

struct tally {
    struct thread latest; // without its amounts
    struct wait *open;    // in `waits`; NULL for none
    uint64_t slept_ns;    // more time in the open wait, which is not yet in the sums
    struct table waits;
    struct table peers;
    struct table stays;
    struct latency *latency;
    bool overflowed; // a limit above was reached
};

void tally_deinit(struct tally *tally);
void tally_add(struct tally *tally, const struct thread *thread);
// Its arrays come from the arena, and its texts and stacks are borrowed from the tally.
void tally_read(struct tally *tally, struct arena *arena, struct thread *out);
