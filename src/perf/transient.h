// SPDX-License-Identifier: GPL-2.0-or-later
// Errors that say nothing about what the kernel offers, and so must not switch a feature off.
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

#define TRANSIENT_TRIES 4
#define TRANSIENT_PAUSE_US 1000

// `code` is a negative errno, or any result that is not negative.
static inline bool error_is_shortage(int code)
{
    return code == -EMFILE || code == -ENFILE || code == -ENOMEM;
}

static inline bool error_is_transient(int code)
{
    return error_is_shortage(code) || code == -EINTR || code == -EAGAIN || code == -EBUSY;
}

// The result of `call`, which is made a few times while it fails for a transient reason.
#define RETRY_TRANSIENT(call)                                                                      \
    ({                                                                                             \
        int result_;                                                                               \
                                                                                                   \
        for (int tries_ = 1; error_is_transient(result_ = (call)) && tries_ < TRANSIENT_TRIES;     \
             tries_++)                                                                             \
            usleep(TRANSIENT_PAUSE_US << tries_);                                                  \
        result_;                                                                                   \
    })
