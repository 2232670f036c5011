// SPDX-License-Identifier: GPL-2.0-or-later
// idler [NAME]: waits for input in wait_for_work(). Each line makes it fork a child that sleeps.
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "workload.h"

static FRAME void wait_for_work(void)
{
    await_line();
}

int main(int argc, char **argv)
{
    if (argc > 1)
        set_name(argv[1]);
    report("\"pid\": %d", getpid());
    for (;;) {
        wait_for_work();
        pid_t child = fork();
        require(child >= 0, "fork");
        if (child == 0) {
            require(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0, "follow the parent");
            return pause();
        }
        report("\"child\": %d", child);
    }
}
