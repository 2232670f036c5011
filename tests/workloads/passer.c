// SPDX-License-Identifier: GPL-2.0-or-later
// passer CPU CPU: each line names a function and a count. Two threads then each call it that often,
// and each reports the wall time that its own clock saw.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

#define PROBED __attribute__((noinline, used))

struct job {
    void (*function)(long);
    long count;
    int cpus[2];
};

static __thread jmp_buf escape;
static __thread const struct job *own_job;

PROBED void wander(long turn);
PROBED void recurse(long depth);
PROBED void leap(long turn);

// 100 faults, half of them on each CPU.
void wander(long turn)
{
    touch_fresh_pages(50);
    sleep_for(MS);
    pin_to(own_job->cpus[turn % 2]);
    touch_fresh_pages(50);
}

void recurse(long depth) // NOLINT(misc-no-recursion)
{
    sleep_for(10 * MS);
    if (depth > 1)
        recurse(depth - 1);
}

static void recurse_five_deep(long turn)
{
    (void)turn;
    recurse(5);
}

// The calls that return cause 10 faults each; the others 40.
void leap(long turn)
{
    touch_fresh_pages(turn % 2 ? 10 : 40);
    if (turn % 2 == 0)
        longjmp(escape, 1);
}

static void catch_leap(long turn)
{
    if (!setjmp(escape))
        leap(turn);
}

static void call_libc(long turn)
{
    require(getppid() > 0 && turn >= 0, "getppid");
}

static void *work(void *argument)
{
    own_job = argument;
    touch_fresh_pages(1);

    uint64_t began_ns = now_ns();
    for (long turn = 0; turn < own_job->count; turn++)
        own_job->function(turn);
    report("\"tid\": %d, \"wall_ns\": %" PRIu64, gettid(), now_ns() - began_ns);
    return NULL;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*function)(long);
    } functions[] = {{"wander", wander},
                     {"recurse", recurse_five_deep},
                     {"leap", catch_leap},
                     {"getppid", call_libc}};
    struct job job = {
        .cpus = {(int)number_argument(argc, argv, 1), (int)number_argument(argc, argv, 2)}};
    char line[64];

    report("\"pid\": %d", getpid());
    while (fgets(line, sizeof(line), stdin)) {
        char *count = line;
        const char *name = strsep(&count, " ");

        job.function = NULL;
        for (size_t i = 0; i < sizeof(functions) / sizeof(*functions); i++)
            if (!strcmp(name, functions[i].name))
                job.function = functions[i].function;
        require(job.function && count, "a line is FUNCTION COUNT");
        job.count = strtol(count, NULL, 10);

        pthread_t other = start_thread(work, &job);
        work(&job);
        join_thread(other);
    }
    return 0;
}
