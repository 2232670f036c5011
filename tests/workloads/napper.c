// SPDX-License-Identifier: GPL-2.0-or-later
// napper: after a line of input, a new thread sleeps 180 times for 1 ms, 19 for 10 and once for
// 100, and prints each length. After a second line, the process takes the title "napper: rested".
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

#define NAPS 200

static void *nap(void *argument)
{
    uint64_t *lengths_ns = argument;

    set_name("naps");
    set_priority(PROMPT);
    for (int i = 0; i < NAPS; i++)
        lengths_ns[i] = sleep_for((i == NAPS / 2 ? 100 : i % 10 ? 1 : 10) * MS);
    return NULL;
}

int main(int argc, char **argv)
{
    uint64_t lengths_ns[NAPS];
    size_t room = (size_t)(strchr(argv[argc - 1], '\0') + 1 - argv[0]);

    report_ready_and_wait();
    join_thread(start_thread(nap, lengths_ns));
    for (int i = 0; i < NAPS; i++)
        report("\"ns\": %" PRIu64, lengths_ns[i]);

    await_line();
    memset(argv[0], 0, room);
    snprintf(argv[0], room, "napper: rested");
    report_ready_and_wait();
    return 0;
}
