// SPDX-License-Identifier: GPL-2.0-or-later
// sleepers: "always" sleeps throughout, "late" spins until the first line of input and then sleeps,
// and "early" sleeps until the second and then spins. It prints when each change happened.
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "workload.h"

struct signals {
    atomic_bool bedtime;
    sem_t alarm;
};

static FRAME void sleep_throughout(void)
{
    pause();
}

static FRAME void fall_asleep(void)
{
    set_priority(PROMPT);
    report("\"realtime_ns\": %" PRIu64, realtime_ns());
    sleep_for(3600 * SECOND);
}

static FRAME void sleep_until_woken(sem_t *alarm)
{
    sem_wait(alarm);
}

static void *always(void *argument)
{
    set_name("always");
    report("\"tid\": %d", gettid());
    sleep_throughout();
    return argument;
}

static void *late(void *argument)
{
    struct signals *signals = argument;
    set_name("late");
    while (!signals->bedtime)
        continue;
    fall_asleep();
    return NULL;
}

static void *early(void *argument)
{
    struct signals *signals = argument;
    set_name("early");
    report("\"tid\": %d", gettid());
    sleep_until_woken(&signals->alarm);
    spin_for(3600 * SECOND);
    return NULL;
}

int main(void)
{
    struct signals signals = {0};
    sem_init(&signals.alarm, 0, 0);
    start_thread(always, NULL);
    start_thread(late, &signals);
    start_thread(early, &signals);
    set_priority(PROMPT);

    await_line();
    signals.bedtime = true;

    await_line();
    sem_post(&signals.alarm);
    report("\"realtime_ns\": %" PRIu64, realtime_ns());

    await_line();
    _exit(0);
}
