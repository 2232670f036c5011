// SPDX-License-Identifier: GPL-2.0-or-later
// relay CPU: the process "consumer" reads a pipe. Its children "slow" and "quick" write to it in
// rounds: one byte after 30 ms, then five at 2 ms each. All stay on one CPU. It prints their pids.
#include <unistd.h>

#include "workload.h"

static FRAME void hand_over(int descriptor)
{
    require(write(descriptor, "", 1) == 1, "write to a pipe");
}

static FRAME void take(int descriptor)
{
    char byte;

    if (read(descriptor, &byte, 1) != 1)
        _exit(0);
}

// Returns the descriptor that orders a byte from it.
static int start_producer(const char *name, uint64_t delay_ns, int output, pid_t *pid)
{
    int orders[2];

    require(pipe(orders) == 0, "make a pipe");
    *pid = fork();
    require(*pid >= 0, "fork");
    if (*pid)
        return orders[1];
    close(orders[1]);
    set_name(name);
    for (;;) {
        take(orders[0]);
        sleep_for(delay_ns);
        hand_over(output);
    }
}

static void *exit_with_input(void *argument)
{
    for (;;)
        await_line();
    return argument;
}

int main(int argc, char **argv)
{
    int goods[2];
    pid_t slow_pid;
    pid_t quick_pid;

    pin_to((int)number_argument(argc, argv, 1));
    require(pipe(goods) == 0, "make a pipe");

    int slow = start_producer("slow", 30 * MS, goods[1], &slow_pid);
    int quick = start_producer("quick", 2 * MS, goods[1], &quick_pid);

    start_thread(exit_with_input, NULL);
    set_name("consumer");
    report("\"slow\": %d, \"quick\": %d", slow_pid, quick_pid);
    for (unsigned turn = 0;; turn++) {
        hand_over(turn % 6 ? quick : slow);
        take(goods[0]);
    }
}
