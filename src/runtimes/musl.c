// SPDX-License-Identifier: GPL-2.0-or-later
// How musl's locks wait. Its conditions and joins wait on the value 2, as glibc's mutex does.
#include "base/mem.h"
#include "runtimes/futex.h"
#include "runtimes/runtime.h"

// The third word of a semaphore is the flag for its futex calls. A rwlock has the inverse there.
#define SHARING_WORD 2
#define CONDITION_VALUE 2
// Of the stack pointer, among the registers of a capture.
#ifdef __x86_64__
#define ARCH_SP_WORD 19
#else
#define ARCH_SP_WORD 31
#endif
// What a thread has used of its stack if it waits at the top of its loop.
#define SHALLOW_STACK_BYTES 1024

static const struct wait_rule rules[] = {
    {STALL_ON_TARGET(LOCK), .targets = ONE(TARGET_OWNERLESS_LOCK)},
    {IDLE(CONDITION), .targets = ONE(TARGET_WORKERS_CONDITION)},
};

const struct runtime runtime_musl = {RULES(rules)};

// Mutexes, rwlocks and semaphores set the top bit while they have waiters. The rest of the word is
// a tid only in some kinds of mutex, which the word does not tell from the others.
enum target_kind musl_futex_kind(const struct capture *capture)
{
    const struct call *call = &capture->call;
    uint32_t operation = call->arguments[1];
    uint32_t value = call->arguments[2];

    if (futex_inherits_priority(call))
        return TARGET_MUTEX;
    // musl has no unwind tables, but a condition's waiter has its futex on its own stack.
    if (value == CONDITION_VALUE && capture->task.tid != capture->task.pid &&
        capture->stack_bytes < SHALLOW_STACK_BYTES &&
        call->arguments[0] - capture->registers[ARCH_SP_WORD] < capture->stack_bytes)
        return TARGET_WORKERS_CONDITION;
    if ((operation & FUTEX_CMD_MASK) != FUTEX_WAIT || !(value & FUTEX_WAITERS))
        return TARGET_FUTEX;

    bool is_semaphore = (value == UINT32_MAX || value == FUTEX_WAITERS) &&
                        (!call->has_futex_words ||
                         call->futex_words[SHARING_WORD] == (operation & FUTEX_PRIVATE_FLAG));
    return is_semaphore ? TARGET_FUTEX : TARGET_OWNERLESS_LOCK;
}
