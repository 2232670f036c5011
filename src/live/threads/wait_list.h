// SPDX-License-Identifier: GPL-2.0-or-later
// One thread's waits in one interval, while they are gathered.
#pragma once

#include "base/mem.h"
#include "model/interval.h"

struct wait_list {
    VECTOR(struct wait) waits;
    VECTOR(struct peer) peers;
    VECTOR(struct kept_wait) kept_waits; // without a serial, and on the monotonic clock
    uint32_t open_wait;                  // as in struct thread
};

void wait_list_clear(struct wait_list *list);
// Leaves one wait for each cause, and each peer once.
void wait_list_merge(struct wait_list *list);
// After merging, which changes the order.
void wait_list_mark_open(struct wait_list *list, const struct cause *cause);
