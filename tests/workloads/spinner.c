// SPDX-License-Identifier: GPL-2.0-or-later
// spinner NAME CPU THREADS: threads of ordinary priority, with that name, spin on one CPU.
#include "workload.h"

static pthread_barrier_t started;
static int cpu;

static void *spin(void *name)
{
    set_name(name);
    pin_to(cpu);
    pthread_barrier_wait(&started);
    for (volatile unsigned turns = 0;; turns++)
        continue;
    return NULL;
}

int main(int argc, char **argv)
{
    long threads = number_argument(argc, argv, 3);

    cpu = (int)number_argument(argc, argv, 2);
    pthread_barrier_init(&started, NULL, (unsigned)threads + 1);
    for (long i = 0; i < threads; i++)
        start_thread(spin, argv[1]);
    pthread_barrier_wait(&started);
    report_ready_and_wait();
    return 0;
}
