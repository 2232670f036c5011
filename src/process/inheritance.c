// SPDX-License-Identifier: GPL-2.0-or-later
#include "process/inheritance.h"

#include <signal.h>
#include <sys/resource.h>

#include "base/mem.h"

static struct {
    struct rlimit limits[RLIM_NLIMITS];
    sigset_t blocked;
    sigset_t ignored;
} at_start;

void inheritance_record(void)
{
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        getrlimit(resource, &at_start.limits[resource]);
    sigprocmask(SIG_BLOCK, NULL, &at_start.blocked);
    sigemptyset(&at_start.ignored);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;

        if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
            sigaddset(&at_start.ignored, number);
    }
}

// Each CPU takes a descriptor for each event and locked memory for its rings. Threads count as
// processes.
void inheritance_raise_limits(void)
{
    static const int resources[] = {RLIMIT_NOFILE, RLIMIT_MEMLOCK, RLIMIT_NPROC};

    FOR_EACH (resource, resources, ARRAY_LEN(resources)) {
        struct rlimit limit;

        if (!getrlimit(*resource, &limit))
            setrlimit(*resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
}

void inheritance_restore(void)
{
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        setrlimit(resource, &at_start.limits[resource]);
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&at_start.ignored, number) > 0 ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &at_start.blocked, NULL);
}
