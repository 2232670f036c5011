// SPDX-License-Identifier: GPL-2.0-or-later
// How a process ended.
#pragma once

#include <signal.h>

#include "base/text.h"

// All zeros is unknown.
struct ending {
    uint64_t realtime_ns;
    // With oom: the limit that it was killed for, as in struct cause. NULL if none is known, as
    // when the whole machine ran out.
    const struct text *limit;
    uint8_t code;   // without a signal
    uint8_t signal; // 0 if it exited by itself
    bool oom;       // the OOM killer chose it
};

static inline bool ending_is_crash(const struct ending *ending)
{
    int number = ending->signal;

    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}

// Other signals, such as SIGTERM and SIGPIPE, are ordinary ways to stop a program.
static inline bool ending_is_kill(const struct ending *ending)
{
    return ending->signal == SIGKILL || ending_is_crash(ending);
}

static inline bool ending_is_like(const struct ending *a, const struct ending *b)
{
    return a->code == b->code && a->signal == b->signal && a->oom == b->oom;
}
