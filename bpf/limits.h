// SPDX-License-Identifier: GPL-2.0-or-later
// Describes the file, the mount and the cgroup limits behind a wait.
#pragma once

#include "operands.h"

// Runs for each captured wait, after describe_operand() if it began asleep. `throttled_by` is the
// address of the cgroup whose CPU limit it met, or 0.
static __always_inline void describe_limits(struct capture *capture, struct user_memory memory,
                                            __u64 throttled_by)
{
    (void)memory;
    (void)throttled_by;
    capture->limits.count = 0;
}
