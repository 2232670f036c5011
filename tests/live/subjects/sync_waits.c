// SPDX-License-Identifier: GPL-2.0-or-later
// A thread in each kind of wait, named for it, on any C library. Main holds the locks, prints a
// line and joins.
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define LONG_S 600

pthread_mutex_t stock_mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t queue_mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t read_index = PTHREAD_RWLOCK_INITIALIZER;
pthread_rwlock_t written_index = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t job_ready = PTHREAD_COND_INITIALIZER;
sem_t tickets;
static struct timespec late;
static struct pollfd reply = {.events = POLLIN};

#define WAITER(name, call)                                                                         \
    static void *in_##name(void *none)                                                             \
    {                                                                                              \
        prctl(PR_SET_NAME, #name);                                                                 \
        (void)(call);                                                                              \
        return none;                                                                               \
    }

WAITER(mutex, pthread_mutex_lock(&stock_mutex))
WAITER(timed_mutex, pthread_mutex_timedlock(&stock_mutex, &late))
WAITER(writer, pthread_rwlock_timedwrlock(&read_index, &late))
WAITER(reader, pthread_rwlock_timedrdlock(&written_index, &late))
WAITER(condition,
       pthread_mutex_lock(&queue_mutex) || pthread_cond_timedwait(&job_ready, &queue_mutex, &late))
WAITER(semaphore, sem_timedwait(&tickets, &late))
WAITER(poll, poll(&reply, 1, LONG_S * 1000))
WAITER(sleep, sleep(LONG_S))

// To a port below those that clients get, where nobody will accept.
static int connect_to_self(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);

    for (int port = 21000; port < 22000; port++) {
        address.sin_port = htons(port);
        if (!bind(listener, (void *)&address, sizeof(address)))
            return listen(listener, 1) || connect(client, (void *)&address, sizeof(address))
                       ? -1
                       : client;
    }
    return -1;
}

int main(void)
{
    void *(*const waiters[])(void *) = {in_mutex,     in_timed_mutex, in_writer, in_reader,
                                        in_condition, in_semaphore,   in_poll,   in_sleep};
    pthread_t thread;

    late.tv_sec = time(NULL) + LONG_S;
    reply.fd = connect_to_self();
    send(reply.fd, "?", 1, 0);
    sem_init(&tickets, 0, 0);
    pthread_mutex_lock(&stock_mutex);
    pthread_rwlock_rdlock(&read_index);
    pthread_rwlock_wrlock(&written_index);
    for (size_t i = 0; i < sizeof(waiters) / sizeof(waiters[0]); i++)
        pthread_create(&thread, NULL, waiters[i], NULL);
    puts("{}");
    fflush(stdout);
    return pthread_join(thread, NULL);
}
