// SPDX-License-Identifier: GPL-2.0-or-later
// Who held a lock while a thread waited for it. For the totals thread.
//
// Whoever wakes a waiter has just let the lock go, and got it no earlier than the wake-up before.
// So the wake-ups divide time among the holders, and a thread that only passed the lock on gets
// next to none.
#pragma once

#include "live/chains/other_side.h"

// All zeros is ready for use. It lasts as long as the episodes.
struct lock_holders {
    VECTOR(struct lock_release) releases; // by lock, and then by time
    bool is_filled;
};

void lock_holders_deinit(struct lock_holders *holders);
// The thread that held it for most of the waiter's window.
struct other_side lock_holders_find(struct lock_holders *holders, struct episodes *episodes,
                                    const struct episode *waiter);
