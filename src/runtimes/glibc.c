// SPDX-License-Identifier: GPL-2.0-or-later
// The waits of glibc's that look like something else.
#include "base/mem.h"
#include "runtimes/runtime.h"

static const struct wait_rule rules[] = {
    // The kernel refuses such a wait, and glibc then parks the thread on a word of its own stack.
    {STALL_ON(LOCK, "deadlocked or orphaned PI mutex"), .targets = ONE(TARGET_FUTEX),
     .library = "__futex_abstimed_wait*", .caller = "__pthread_mutex_lock_full"},
    // A barrier waits on a count of arrivals, which can look like a contended lock.
    {IDLE_ON_TARGET(CONDITION), .targets = ANY_FUTEX, .library = "*pthread_barrier_wait"},
};

const struct runtime runtime_glibc = {rules, ARRAY_LEN(rules)};
