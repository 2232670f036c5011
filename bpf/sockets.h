// SPDX-License-Identifier: GPL-2.0-or-later
// Describes the sockets behind a blocked wait.
#pragma once

#include "operands.h"

// Runs for each captured wait that began asleep, after describe_operand().
static __always_inline void describe_sockets(struct capture *capture, struct user_memory memory)
{
    (void)memory;
    capture->sockets.count = 0;
}
