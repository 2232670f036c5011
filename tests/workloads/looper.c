// SPDX-License-Identifier: GPL-2.0-or-later
// looper KIND CPU...: a thread on each CPU named repeats one step, from the first line of input to
// the second. It prints a line once they all run, and then each one's life.
#include <err.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "workload.h"

struct kind {
    const char *name;
    void (*step)(void);
    enum priority priority;
};

struct loop {
    const struct kind *kind;
    pthread_barrier_t *running;
    atomic_bool stop;
    int cpu;
    uint64_t born_ns;
    pthread_t thread;
};

static void spin(void)
{
    spin_for(MS);
}

static void share(void)
{
    spin_for(MS);
    sched_yield();
}

static void fault(void)
{
    touch_fresh_pages(16);
}

// With a large frame, so that each stack takes much room on its way to perftop.
static FRAME void nap(void)
{
    volatile char ballast[8192];
    ballast[0] = 0;
    sleep_for(50 * US + (uint64_t)ballast[0]);
}

static const struct kind kinds[] = {
    {"spin", spin, HOGGING},
    {"share", share, HOGGING},
    {"fault", fault, HOGGING},
    {"nap", nap, ORDINARY},
};

static const struct kind *find_kind(const char *name)
{
    for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++) {
        if (strcmp(kinds[i].name, name) == 0)
            return &kinds[i];
    }
    errx(2, "%s is not a kind of loop", name);
}

static void *repeat(void *argument)
{
    struct loop *loop = argument;
    set_name(loop->kind->name);
    pin_to(loop->cpu);
    set_priority(loop->kind->priority);
    pthread_barrier_wait(loop->running);
    while (!loop->stop)
        loop->kind->step();
    report_life(loop->born_ns);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: looper KIND CPU...");
    int count = argc - 2;
    struct loop *loops = calloc((size_t)count, sizeof(*loops));
    require(loops, "allocate");
    pthread_barrier_t running;
    pthread_barrier_init(&running, NULL, (unsigned)count + 1);
    set_priority(PROMPT);
    report_ready_and_wait();

    for (int i = 0; i < count; i++) {
        loops[i].kind = find_kind(argv[1]);
        loops[i].running = &running;
        loops[i].cpu = (int)number_argument(argc, argv, i + 2);
        loops[i].born_ns = now_ns();
        loops[i].thread = start_thread(repeat, &loops[i]);
    }
    pthread_barrier_wait(&running);
    report("\"running\": %d", count);

    await_line();
    for (int i = 0; i < count; i++)
        loops[i].stop = true;
    for (int i = 0; i < count; i++)
        join_thread(loops[i].thread);
    free(loops);
    await_line();
    return 0;
}
