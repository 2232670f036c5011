// SPDX-License-Identifier: GPL-2.0-or-later
// How glibc's locks and joins wait, and where a mutex records its owner.
#include "base/mem.h"
#include "runtimes/futex.h"
#include "runtimes/runtime.h"

#define MAX_TID (1 << 22)
#define CONTENDED 2 // the value of a lock that has waiters
// The futex operation of pthread_join(), which the kernel answers without the private flag.
#define JOIN_OPERATION (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME)
// A rwlock that processes share waits with that operation too, on values up to this.
#define MAX_RWLOCK_VALUE 3

// glibc's pthread_mutex_t, in 32-bit words, and the bits that its kind can have.
enum {
    MUTEX_LOCK,
    MUTEX_COUNT,
    MUTEX_OWNER,
    MUTEX_USERS,
    MUTEX_KIND
};
#define MUTEX_KIND_BITS 0x3f3

static const struct wait_rule rules[] = {
    // The kernel refuses such a wait, and glibc then parks the thread on a word of its own stack.
    {STALL_ON(LOCK, "deadlocked or orphaned PI mutex"), .targets = ONE(TARGET_FUTEX),
     .library = "__futex_abstimed_wait*", .caller = "__pthread_mutex_lock_full"},
    // A barrier waits on a count of arrivals, which can look like a contended lock.
    {UNSURE_ON_TARGET(CONDITION), .targets = ANY_FUTEX, .library = "*pthread_barrier_wait"},
};

const struct runtime runtime_glibc = {RULES(rules)};

// A robust mutex keeps its owner in the futex word, as one that inherits priority does.
static bool waits_on_owner_word(const struct call *call)
{
    uint32_t command = call->arguments[1] & FUTEX_CMD_MASK;
    uint32_t value = call->arguments[2];

    return futex_inherits_priority(call) ||
           ((command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) && value & FUTEX_WAITERS &&
            (value & FUTEX_TID_MASK) > 0 && (value & FUTEX_TID_MASK) < MAX_TID);
}

// pthread_mutex_timedlock() leaves no frame that has a name without the C library's debug symbols.
// A condition can wait on the same value, but its count never falls, and it has no owner.
static bool is_timed_lock(const struct call *call)
{
    return ((uint32_t)call->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET &&
           (uint32_t)call->arguments[2] == CONTENDED && futex_has_timeout(call) &&
           call->has_futex_words &&
           (call->futex_words[MUTEX_LOCK] < CONTENDED || glibc_mutex_owner(call));
}

enum target_kind glibc_futex_kind(const struct call *call)
{
    uint32_t operation = call->arguments[1];
    uint32_t value = call->arguments[2];

    if (waits_on_owner_word(call) || is_timed_lock(call) ||
        ((operation & FUTEX_CMD_MASK) == FUTEX_WAIT && value == CONTENDED))
        return TARGET_MUTEX;
    return operation == JOIN_OPERATION && value > MAX_RWLOCK_VALUE && value < MAX_TID
               ? TARGET_THREAD
               : TARGET_FUTEX;
}

int32_t glibc_mutex_owner(const struct call *call)
{
    const __u32 *words = call->futex_words;

    if (!call->has_futex_words || !words[MUTEX_LOCK])
        return 0;
    if (waits_on_owner_word(call))
        return (int32_t)(words[MUTEX_LOCK] & FUTEX_TID_MASK);

    // A 32-bit mutex has these two the other way round.
    uint32_t users = words[call->is_32_bit ? MUTEX_KIND : MUTEX_USERS];
    uint32_t kind = words[call->is_32_bit ? MUTEX_USERS : MUTEX_KIND];

    // Other locks wait in the same way, with something else in these words.
    if (words[MUTEX_LOCK] > CONTENDED || words[MUTEX_OWNER] >= MAX_TID || !users ||
        users >= MAX_TID || kind & ~MUTEX_KIND_BITS)
        return 0;
    return (int32_t)words[MUTEX_OWNER];
}
