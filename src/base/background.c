// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/background.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/mem.h"

// Among hundreds of runnable threads a fair share is too little to drain the rings in time. The
// budget, not the priority, is what limits the CPU that the collection threads use.
#define COLLECTION_NICE (-20)

// pthread_create() gives EAGAIN both for a limit on threads and for a stack that it cannot map.
static bool has_room_for_stack(void)
{
    pthread_attr_t defaults;
    size_t bytes = 0;
    size_t guard_bytes = 0;

    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(&defaults, &bytes);
    pthread_attr_getguardsize(&defaults, &guard_bytes);
    pthread_attr_destroy(&defaults);
    bytes += guard_bytes;

    void *stack = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return stack != MAP_FAILED && !munmap(stack, bytes);
}

int background_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked;
    sigset_t before;

    sigfillset(&blocked);
    // A blocked fault would end the process without the handler that restores the terminal.
    for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int status = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status == EAGAIN && !has_room_for_stack())
        mem_exhausted();
    return -status;
}

int background_start_collecting(pthread_t *thread, void *(*run)(void *), void *argument,
                                struct error *error)
{
    int status = background_start(thread, run, argument);

    if (status)
        error_set(error, status, "cannot start collecting: %s; raise the limit with ulimit -Hu",
                  strerror(-status));
    return status;
}

void background_prioritize(const char *name)
{
    pthread_setname_np(pthread_self(), name);
    setpriority(PRIO_PROCESS, gettid(), COLLECTION_NICE);
}
