// SPDX-License-Identifier: GPL-2.0-or-later
// reuser: child "first" spins for 200 ms and exits; then "second" gets its pid and spins for 100.
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

// A pid of 0 leaves the choice to the kernel.
static pid_t run_child(pid_t pid, const char *name, uint64_t spin_ns)
{
    struct clone_args arguments = {.exit_signal = SIGCHLD};
    if (pid) {
        arguments.set_tid = (uintptr_t)&pid;
        arguments.set_tid_size = 1;
    }
    uint64_t born_ns = now_ns();
    pid_t child = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
    require(child >= 0, "clone3");
    if (child == 0) {
        set_name(name);
        spin_for(spin_ns);
        report_life(born_ns);
        _exit(0);
    }
    require(waitpid(child, NULL, 0) == child, "wait for a child");
    return child;
}

int main(void)
{
    set_priority(PROMPT);
    run_child(run_child(0, "first", 200 * MS), "second", 100 * MS);
    return 0;
}
