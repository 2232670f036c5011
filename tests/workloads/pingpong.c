// SPDX-License-Identifier: GPL-2.0-or-later
// pingpong CPU MILLISECONDS: two threads on one CPU pass a byte to and fro through pipes. For each
// line of input they play for that long, and report the time and the kernel's count of switches,
// and how long the same system calls took without a switch: that shows how fast the CPU was.
// With a third argument, the socket of a redis-server, that server is the other player.
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "workload.h"

// Between two readings of the clock.
#define ROUND_TRIPS 50
#define SOLO_TRIPS 100

struct pipes {
    int there[2];
    int back[2];
    int solo[2];
    int redis; // 0 without one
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

static uint64_t time_solo_ns(const struct pipes *pipes)
{
    uint64_t start_ns = now_ns();
    for (int i = 0; i < SOLO_TRIPS; i++) {
        send_byte(pipes->solo[1]);
        receive_byte(pipes->solo[0]);
    }
    return now_ns() - start_ns;
}

static int connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int descriptor = socket(AF_UNIX, SOCK_STREAM, 0);
    strncpy(address.sun_path, path, sizeof(address.sun_path) - 1);
    require(connect(descriptor, (struct sockaddr *)&address, sizeof(address)) == 0, "connect");
    return descriptor;
}

static void round_trip(const struct pipes *pipes)
{
    static const char request[] = "SET key value\r\n";
    char reply[16];
    if (!pipes->redis) {
        send_byte(pipes->there[1]);
        receive_byte(pipes->back[0]);
        return;
    }
    require(write(pipes->redis, request, strlen(request)) == (ssize_t)strlen(request), "write");
    require(read(pipes->redis, reply, sizeof(reply)) > 0 && reply[0] == '+', "SET");
}

static void play(const struct pipes *pipes, uint64_t duration_ns)
{
    time_solo_ns(pipes); // warms the caches
    uint64_t solo_ns = time_solo_ns(pipes);
    long switches_before = switches();
    uint64_t start_ns = now_ns();
    uint64_t elapsed_ns;
    long trips = 0;
    do {
        for (int i = 0; i < ROUND_TRIPS; i++)
            round_trip(pipes);
        trips += ROUND_TRIPS;
        elapsed_ns = now_ns() - start_ns;
    } while (elapsed_ns < duration_ns);
    long switched = switches() - switches_before;
    uint64_t solo_after_ns = time_solo_ns(pipes);
    report("\"elapsed_ns\": %" PRIu64 ", \"switches\": %ld, \"trips\": %ld, \"solo_ns\": %" PRIu64,
           elapsed_ns, switched, trips, solo_after_ns > solo_ns ? solo_after_ns : solo_ns);
}

int main(int argc, char **argv)
{
    pin_to((int)number_argument(argc, argv, 1));
    uint64_t duration_ns = (uint64_t)number_argument(argc, argv, 2) * MS;

    struct pipes pipes = {.redis = argc > 3 ? connect_to(argv[3]) : 0};
    require(pipe(pipes.there) == 0 && pipe(pipes.back) == 0 && pipe(pipes.solo) == 0, "pipe");
    start_thread(answer, &pipes);

    report_ready_and_wait();
    for (;;) {
        play(&pipes, duration_ns);
        await_line();
    }
}
