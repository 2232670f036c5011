// SPDX-License-Identifier: GPL-2.0-or-later
// Which thread of a process works on a request. For the totals thread.
//
// With several threads that is a guess: the one that began to wait soonest after the request.
#pragma once

#include "live/chains/other_side.h"

// How much a thread's episode says about why its process does not answer.
enum engagement {
    ENGAGED_NOT, // it waits for work, or nothing is known
    ENGAGED_WAITING,
    ENGAGED_RUNNING,
    ENGAGED_STALLED,
};

enum engagement engagement_of(const struct episode *episode);

// All zeros is ready for use. It lasts as long as the episodes.
struct servers {
    struct table by_process;
};

void servers_deinit(struct servers *servers);
// `asked_ns` is when the waiter made its request.
struct other_side servers_find(struct servers *servers, struct episodes *episodes,
                               const struct tracked_process *process, const struct episode *waiter,
                               uint64_t asked_ns);
// By how much something may seem to have begun before a request that it came after. The times of
// waits from before the session come from another clock.
uint64_t servers_tolerance_ns(const struct episodes *episodes, uint64_t asked_ns);
