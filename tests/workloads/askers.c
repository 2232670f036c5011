// SPDX-License-Identifier: GPL-2.0-or-later
// askers THREADS ASKERS: each thread waits 15 ms for a request, again and again. After a line of
// input, ASKERS of them wait for replies instead: as long, and on the same stack.
#include <netinet/in.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workload.h"

struct connection {
    int accepted;
    int connected;
};

struct worker {
    struct connection requests;
    struct connection replies;
    atomic_bool asks;
    atomic_int fed_fd; // the other end of what it waits on; 0 once that has been written to
};

static struct worker *workers;
static long count;

static struct connection connect_to(int listener)
{
    struct sockaddr_in address;
    socklen_t size = sizeof(address);
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    require(!getsockname(listener, (struct sockaddr *)&address, &size) &&
                !connect(fd, (struct sockaddr *)&address, size),
            "connect");
    return (struct connection){accept(listener, NULL, NULL), fd};
}

static FRAME void receive(int fd)
{
    char byte;

    require(read(fd, &byte, 1) == 1, "read");
}

static void *work(void *argument)
{
    struct worker *worker = argument;

    set_name("worker");
    for (;;) {
        bool asks = worker->asks;

        if (asks)
            require(write(worker->replies.connected, "?", 1) == 1, "write");
        worker->fed_fd = asks ? worker->replies.accepted : worker->requests.connected;
        receive(asks ? worker->replies.connected : worker->requests.accepted);
    }
    return NULL;
}

// In a process of its own, since the threads of a server that is waited for get more stacks anyway.
static void feed(void)
{
    require(!prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
    for (;;) {
        sleep_for(15 * MS);
        for (long i = 0; i < count; i++) {
            int fd = atomic_exchange(&workers[i].fed_fd, 0);

            if (fd == workers[i].replies.accepted)
                receive(fd);
            require(!fd || write(fd, "!", 1) == 1, "write");
        }
    }
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    long askers = number_argument(argc, argv, 2);

    count = number_argument(argc, argv, 1);
    workers = mmap(NULL, (size_t)count * sizeof(*workers), PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(workers != MAP_FAILED, "mmap");
    require(!bind(listener, (struct sockaddr *)&address, sizeof(address)) && !listen(listener, 1),
            "listen");
    for (long i = 0; i < count; i++) {
        workers[i].requests = connect_to(listener);
        workers[i].replies = connect_to(listener);
    }
    if (!fork())
        feed();
    for (long i = 0; i < count; i++)
        start_thread(work, &workers[i]);
    report_ready_and_wait();
    for (long i = 0; i < askers; i++)
        workers[count - 1 - i].asks = true;
    report("\"askers\": %ld", askers);
    for (;;)
        await_line();
}
