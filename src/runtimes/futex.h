// SPDX-License-Identifier: GPL-2.0-or-later
// What a futex call waits on, by the conventions of the C library that made it. For any thread.
#pragma once

#include <linux/futex.h>

#include "base/kernel_abi.h"
#include "bpf/contract/shared.h"
#include "runtimes/wait_rule.h"

enum target_kind glibc_futex_kind(const struct call *call);
// The tid, in its own pid namespace, that the mutex records as its owner; 0 if it records none.
int32_t glibc_mutex_owner(const struct call *call);
// It finds no more than TARGET_FUTEX in the calls of a runtime that uses no C library, such as Go.
enum target_kind musl_futex_kind(const struct capture *capture);

static inline bool futex_has_timeout(const struct call *call)
{
    return call->arguments[3] != 0;
}

// The kernel itself then keeps the owner's tid in the futex word, whatever the library.
static inline bool futex_inherits_priority(const struct call *call)
{
    uint32_t command = call->arguments[1] & FUTEX_CMD_MASK;

    return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
}
