// SPDX-License-Identifier: GPL-2.0-or-later
// pingpong CPU MILLISECONDS: two threads on one CPU pass a byte to and fro through pipes. For each
// line of input they play for that long, and report the time and the kernel's count of switches.
#include <sys/resource.h>
#include <unistd.h>

#include "workload.h"

// Between two readings of the clock.
#define ROUND_TRIPS 200

struct pipes {
    int there[2];
    int back[2];
};

static FRAME void send_byte(int descriptor)
{
    require(write(descriptor, "", 1) == 1, "write");
}

static FRAME void receive_byte(int descriptor)
{
    char byte;
    require(read(descriptor, &byte, 1) == 1, "read");
}

static void *answer(void *argument)
{
    const struct pipes *pipes = argument;
    for (;;) {
        receive_byte(pipes->there[0]);
        send_byte(pipes->back[1]);
    }
    return NULL;
}

static long switches(void)
{
    struct rusage usage;
    require(getrusage(RUSAGE_SELF, &usage) == 0, "getrusage");
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

static void play(const struct pipes *pipes, uint64_t duration_ns)
{
    long switches_before = switches();
    uint64_t start_ns = now_ns();
    uint64_t elapsed_ns;
    do {
        for (int i = 0; i < ROUND_TRIPS; i++) {
            send_byte(pipes->there[1]);
            receive_byte(pipes->back[0]);
        }
        elapsed_ns = now_ns() - start_ns;
    } while (elapsed_ns < duration_ns);
    report("\"elapsed_ns\": %" PRIu64 ", \"switches\": %ld", elapsed_ns,
           switches() - switches_before);
}

int main(int argc, char **argv)
{
    pin_to((int)number_argument(argc, argv, 1));
    uint64_t duration_ns = (uint64_t)number_argument(argc, argv, 2) * MS;

    struct pipes pipes;
    require(pipe(pipes.there) == 0 && pipe(pipes.back) == 0, "pipe");
    start_thread(answer, &pipes);

    report_ready_and_wait();
    for (;;) {
        play(&pipes, duration_ns);
        await_line();
    }
}
