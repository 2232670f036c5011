// SPDX-License-Identifier: GPL-2.0-or-later
// jam CLIENTS SOCKETS: that many threads each send a request over loopback to the child jam-server,
// which never answers. Silent connections bring the open sockets up to SOCKETS.
#include <netinet/in.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "workload.h"

#define STACK_BYTES ((size_t)64 * 1024)
#define SPARE_FILES 16

static pthread_barrier_t asked;

static FRAME void serve(int listener, long connections)
{
    set_name("jam-server");
    while (connections--) {
        int fd = accept(listener, NULL, NULL);

        require(fd >= 0 && write(fd, "", 1) == 1, "accept");
    }
    for (;;)
        pause();
}

static FRAME void *ask(void *descriptor)
{
    int fd = (int)(long)descriptor;
    char byte;

    require(write(fd, "?", 1) == 1, "write");
    pthread_barrier_wait(&asked);
    require(read(fd, &byte, 1) < 0, "the server hung up");
    return NULL;
}

// The greeting shows that the server has accepted it.
static int connect_to(const struct sockaddr_in *address)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    char greeting;

    require(!connect(fd, (const struct sockaddr *)address, sizeof(*address)), "connect");
    require(read(fd, &greeting, 1) == 1, "read");
    return fd;
}

static struct sockaddr_in start_server(long connections)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    require(!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, 1) &&
                !getsockname(listener, (struct sockaddr *)&address, &size),
            "listen");

    pid_t server = fork();
    require(server >= 0, "fork");
    if (!server) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        serve(listener, connections);
    }
    close(listener);
    return address;
}

int main(int argc, char **argv)
{
    long clients = number_argument(argc, argv, 1);
    long connections = number_argument(argc, argv, 2) / 2;
    rlim_t files = connections + SPARE_FILES;
    pthread_attr_t attributes;

    require(clients <= connections, "each client takes two sockets");
    require(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){files, files}), "setrlimit");

    struct sockaddr_in address = start_server(connections);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_barrier_init(&asked, NULL, clients + 1);
    for (long i = 0; i < connections; i++) {
        long fd = connect_to(&address);
        pthread_t thread;

        if (i >= connections - clients)
            require(!pthread_create(&thread, &attributes, ask, (void *)fd), "pthread_create");
    }
    pthread_barrier_wait(&asked);
    report_ready_and_wait();
    for (;;)
        await_line();
}
