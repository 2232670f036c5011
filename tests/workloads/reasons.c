// SPDX-License-Identifier: GPL-2.0-or-later
// reasons open|ended: a thread for each way to wait, named after it, which waits below attend().
// With "ended", a signal cuts every wait short 50 times a second. Its files go in the current
// directory. It prints what the threads wait on.
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define BLOCK_BYTES 65536

static pthread_mutex_t held_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t quiet_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never_true = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t shared_rwlock;
static pthread_barrier_t half_met;
static pthread_barrier_t started;
static pthread_t main_thread;
static char block[BLOCK_BYTES];

static struct {
    int empty_pipe[2], full_pipe[2], spliced_pipe[2];
    int listener, unix_listener, client, silent_pair[2];
    int epoll, terminal, locked_file, journal, mapped_file;
    char *mapping;
    pid_t child;
} the;

// Every call here may fail with EINTR, and is then simply made again.
static void ignore(long result)
{
    (void)result;
}

static void on_mutex(void)
{
    pthread_mutex_lock(&held_mutex);
}

static void on_rwlock(void)
{
    pthread_rwlock_rdlock(&shared_rwlock);
}

static void on_condition(void)
{
    pthread_mutex_lock(&quiet_mutex);
    for (;;)
        pthread_cond_wait(&never_true, &quiet_mutex);
}

// In its second round, a barrier of two waits on the same value as a contended mutex.
static void on_barrier(void)
{
    pthread_barrier_wait(&half_met);
}

static void on_join(void)
{
    pthread_join(main_thread, NULL);
}

static void on_sleep(void)
{
    sleep_for(3600 * SECOND);
}

static void on_epoll(void)
{
    epoll_wait(the.epoll, &(struct epoll_event){0}, 1, -1);
}

static void on_empty_pipe(void)
{
    ignore(read(the.empty_pipe[0], &(char){0}, 1));
}

static void on_full_pipe(void)
{
    ignore(write(the.full_pipe[1], block, sizeof(block)));
}

static void on_accept(void)
{
    ignore(accept(the.listener, NULL, NULL));
}

static void on_unix_accept(void)
{
    ignore(accept(the.unix_listener, NULL, NULL));
}

static void on_reply(void)
{
    recv(the.client, &(char){0}, 1, 0);
}

static void on_polled_reply(void)
{
    poll(&(struct pollfd){.fd = the.client, .events = POLLIN}, 1, -1);
}

static void on_sync(void)
{
    ignore(pwrite(the.journal, block, sizeof(block), 0));
    fdatasync(the.journal);
}

// Short waits are sampled, and on a fast disk one fault a round could go unseen.
static void on_fault(void)
{
    for (int i = 0; i < 16; i++) {
        madvise(the.mapping, BLOCK_BYTES, MADV_DONTNEED);
        posix_fadvise(the.mapped_file, 0, 0, POSIX_FADV_DONTNEED);
        ignore(*(volatile char *)the.mapping);
    }
}

static void on_file_lock(void)
{
    flock(the.locked_file, LOCK_EX);
}

// It holds the pipe's mutex for as long as it waits for the socket.
static void on_splice(void)
{
    splice(the.silent_pair[0], NULL, the.spliced_pipe[1], NULL, 1, 0);
}

static void on_pipe_mutex(void)
{
    ioctl(the.spliced_pipe[0], FIONREAD, &(int){0});
}

static void on_child(void)
{
    waitpid(the.child, NULL, 0);
}

static void on_signal(void)
{
    pause();
}

static void on_terminal(void)
{
    ignore(read(the.terminal, &(char){0}, 1));
}

static const struct way {
    const char *name;
    void (*wait)(void);
} ways[] = {
    {"mutex", on_mutex},
    {"rwlock", on_rwlock},
    {"condvar", on_condition},
    {"barrier", on_barrier},
    {"join", on_join},
    {"nanosleep", on_sleep},
    {"epoll", on_epoll},
    {"reader", on_empty_pipe},
    {"writer", on_full_pipe},
    {"accept", on_accept},
    {"accept-unix", on_unix_accept},
    {"client", on_reply},
    {"client-polls", on_polled_reply},
    {"fdatasync", on_sync},
    {"mapped", on_fault},
    {"flock", on_file_lock},
    {"splice", on_splice},
    {"behind-splice", on_pipe_mutex},
    {"waitpid", on_child},
    {"pause", on_signal},
    {"tty", on_terminal},
};

#define WAYS (sizeof(ways) / sizeof(ways[0]))

static FRAME void attend(void (*wait)(void))
{
    wait();
}

static void *repeat(void *argument)
{
    const struct way *way = argument;

    set_name(way->name);
    set_priority(PROMPT);
    pthread_barrier_wait(&started);
    for (;;) {
        attend(way->wait);
        sleep_for(5 * MS);
    }
    return NULL;
}

static int open_file(const char *name)
{
    int descriptor = open(name, O_RDWR | O_CREAT, 0600);

    require(descriptor >= 0, name);
    return descriptor;
}

static void prepare_files(void)
{
    require(flock(open_file("lockfile"), LOCK_EX) == 0, "lock a file");
    the.locked_file = open_file("lockfile");
    the.journal = open_file("journal");
    the.mapped_file = open_file("mapped");
    require(write(the.mapped_file, block, BLOCK_BYTES) > 0 && fsync(the.mapped_file) == 0, "write");
    the.mapping = mmap(NULL, BLOCK_BYTES, PROT_READ, MAP_SHARED, the.mapped_file, 0);
    require(the.mapping != MAP_FAILED, "map a file");
    require(!pipe(the.empty_pipe) && !pipe(the.full_pipe) && !pipe(the.spliced_pipe), "pipe");
    require(openpty(&(int){0}, &the.terminal, NULL, NULL, NULL) == 0, "open a terminal");
    the.epoll = epoll_create1(0);
}

static int listen_on(int family, const void *address, socklen_t size)
{
    int descriptor = socket(family, SOCK_STREAM, 0);

    if (bind(descriptor, address, size) == 0 && listen(descriptor, 1) == 0)
        return descriptor;
    close(descriptor);
    return -1;
}

// Returns the server's port, which lies below those that the kernel gives to clients.
static int prepare_sockets(void)
{
    struct sockaddr_un path = {AF_UNIX, "reasons.sock"};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    uint16_t port = 20000;

    do {
        address.sin_port = htons(++port);
        the.listener = listen_on(AF_INET, &address, sizeof(address));
    } while (the.listener < 0 && port < 21000);
    unlink(path.sun_path);
    the.unix_listener = listen_on(AF_UNIX, &path, sizeof(path));
    require(the.listener >= 0 && the.unix_listener >= 0, "listen");
    the.client = socket(AF_INET, SOCK_STREAM, 0);
    require(connect(the.client, (void *)&address, sizeof(address)) == 0, "connect");
    require(accept(the.listener, NULL, NULL) >= 0, "accept");
    require(send(the.client, "?", 1, 0) == 1, "send");
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, the.silent_pair) == 0, "socketpair");
    return port;
}

static void prepare_locks(void)
{
    pthread_rwlockattr_t attributes;

    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_rwlock_init(&shared_rwlock, &attributes);
    pthread_rwlock_wrlock(&shared_rwlock);
    pthread_mutex_lock(&held_mutex);
    pthread_barrier_init(&half_met, NULL, 2);
    pthread_barrier_init(&started, NULL, WAYS + 1);
}

static void do_nothing(int number)
{
    (void)number;
}

static void *interrupt_all(void *argument)
{
    const pthread_t *threads = argument;

    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    for (;;) {
        sleep_for(20 * MS);
        for (size_t i = 0; i < WAYS; i++)
            pthread_kill(threads[i], SIGUSR1);
    }
    return NULL;
}

static uint64_t inode_of(int descriptor)
{
    struct stat status;

    require(fstat(descriptor, &status) == 0, "fstat");
    return status.st_ino;
}

int main(int argc, char **argv)
{
    pthread_t threads[WAYS];

    the.child = fork();
    require(the.child >= 0, "fork");
    while (!the.child)
        await_line();
    main_thread = pthread_self();
    prepare_files();
    prepare_locks();

    int port = prepare_sockets();
    for (size_t i = 0; i < WAYS; i++)
        threads[i] = start_thread(repeat, (void *)&ways[i]);
    pthread_barrier_wait(&started);
    pthread_barrier_wait(&half_met);
    if (argc > 1 && strcmp(argv[1], "ended") == 0)
        start_thread(interrupt_all, threads);
    report("\"port\": %d, \"child\": %d, \"terminal\": \"%s\", \"empty_pipe\": %" PRIu64
           ", \"full_pipe\": %" PRIu64 ", \"spliced_pipe\": %" PRIu64,
           port, the.child, ttyname(the.terminal), inode_of(the.empty_pipe[0]),
           inode_of(the.full_pipe[0]), inode_of(the.spliced_pipe[0]));
    for (;;)
        await_line();
}
