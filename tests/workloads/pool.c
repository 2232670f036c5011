// SPDX-License-Identifier: GPL-2.0-or-later
// pool: main waits in a join for four workers, each of which prints its tid. A line of input makes
// one of them start a fifth.
#include <unistd.h>

#include "workload.h"

static void introduce(void)
{
    set_name("worker");
    report("\"tid\": %d", gettid());
}

static void *work(void *argument)
{
    introduce();
    for (;;) {
        spin_for(100 * US);
        sleep_for(10 * MS);
    }
    return argument;
}

static void *hire(void *argument)
{
    introduce();
    for (;;) {
        await_line();
        start_thread(work, NULL);
    }
    return argument;
}

int main(void)
{
    report("\"pid\": %d", getpid());
    for (int i = 0; i < 3; i++)
        start_thread(work, NULL);
    join_thread(start_thread(hire, NULL));
    return 0;
}
