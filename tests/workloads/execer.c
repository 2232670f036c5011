// SPDX-License-Identifier: GPL-2.0-or-later
// execer main|thread PROGRAM: after a line of input, its main thread or another one execs PROGRAM.
#include <err.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

static FRAME void *wait_to_exec(void *program)
{
    report_ready_and_wait();
    execl(program, program, (char *)NULL);
    err(1, "exec");
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: execer main|thread PROGRAM");
    if (strcmp(argv[1], "thread") == 0)
        join_thread(start_thread(wait_to_exec, argv[2]));
    wait_to_exec(argv[2]);
}
