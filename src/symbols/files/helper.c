// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/files/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/mem.h"
#include "symbols/files/helper_process.h"

// A call that is asleep after this long is overdue. One that only lacks a CPU gets longer.
#define MEMORY_MAP_TIMEOUT_MS 100
#define OWNER_TIMEOUT_MS 250
#define WORKER_TIMEOUT_MS 500
#define RUNNABLE_TIMEOUT_NS (3 * NS_PER_S)
// A resource that answers slowly may keep the owner waiting for only so much of each second.
#define SLOW_CALL_NS (5 * NS_PER_MS)
#define SLOW_BUDGET_NS (400 * NS_PER_MS)
#define SLOW_RESOURCES 16
// One hung mount can lock any number of memory maps, so the last threads are for files alone.
#define MEMORY_MAP_THREADS (HELPER_MAX_THREADS - 16)
#define IDLE_THREADS 4
#define RESTART_NS (250 * NS_PER_MS)
#define EXIT_TIMEOUT_MS 200

struct connection {
    int socket; // -1 without a thread
    bool busy;  // a caller is using it
    // Not 0 if it has its answer, and stays overdue until then to keep a slow resource in budget.
    uint64_t held_until_ns;
};

struct kept_fd {
    struct resource resource;
    int fd;
    unsigned generation;
};

struct slow_resource {
    uint64_t id;
    uint64_t since_ns;
    uint64_t waited_ns;
};

struct helper {
    int nice;
    atomic_uint generation;
    // The owner's.
    unsigned starts;
    uint64_t restart_ns;
    struct slow_resource slow[SLOW_RESOURCES];

    pthread_mutex_t lock; // guards the rest, and is never held across a wait
    pthread_t owner;
    pid_t pid; // 0 while none runs
    int control;
    uint64_t cpu_ns; // as last read
    uint64_t earlier_cpu_ns;
    struct helper_thread *threads;
    struct connection connections[HELPER_MAX_THREADS];
    VECTOR(struct kept_fd) unclosed;
};

struct helper *helper_create(void)
{
    struct helper *helper = NEW(struct helper);

    helper->nice = getpriority(PRIO_PROCESS, 0);
    pthread_mutex_init(&helper->lock, NULL);
    FOR_EACH (connection, helper->connections, HELPER_MAX_THREADS)
        connection->socket = -1;
    return helper;
}

static bool is_readable(int fd, int timeout_ms)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms)) >
           0;
}

static void disconnect(struct connection *connection)
{
    if (connection->socket >= 0)
        close(connection->socket);
    *connection = (struct connection){.socket = -1};
}

static void unmap_threads(struct helper *helper)
{
    munmap(helper->threads, HELPER_MAX_THREADS * sizeof(*helper->threads));
}

static void forget_process(struct helper *helper)
{
    FOR_EACH (connection, helper->connections, HELPER_MAX_THREADS)
        disconnect(connection);
    close(helper->control);
    unmap_threads(helper);
    VECTOR_FREE(&helper->unclosed);
    helper->earlier_cpu_ns += helper->cpu_ns;
    helper->cpu_ns = 0;
    helper->generation = 0;
    helper->pid = 0;
}

void helper_destroy(struct helper *helper)
{
    if (!helper)
        return;
    if (helper->pid && !waitpid(helper->pid, NULL, WNOHANG)) {
        kill(helper->pid, SIGKILL);
        for (int i = 0; i < EXIT_TIMEOUT_MS && !waitpid(helper->pid, NULL, WNOHANG); i++)
            usleep(1000);
    }
    if (helper->pid)
        forget_process(helper);
    pthread_mutex_destroy(&helper->lock);
    free(helper);
}

static void fork_process(struct helper *helper)
{
    int ends[2];

    helper->threads = mmap(NULL, HELPER_MAX_THREADS * sizeof(*helper->threads),
                           PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (helper->threads == MAP_FAILED)
        return;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        unmap_threads(helper);
        return;
    }
    helper->pid = fork();
    if (!helper->pid)
        helper_process_run(ends[1], helper->threads, helper->nice);
    close(ends[1]);
    helper->control = ends[0];
    if (helper->pid < 0)
        forget_process(helper);
    else
        helper->generation = ++helper->starts;
}

void helper_start(struct helper *helper)
{
    if (!helper || helper->generation || clock_now_ns() < helper->restart_ns)
        return;
    helper->restart_ns = clock_now_ns() + RESTART_NS;
    pthread_mutex_lock(&helper->lock);
    helper->owner = pthread_self();
    fork_process(helper);
    pthread_mutex_unlock(&helper->lock);
}

static bool connect_thread(struct helper *helper, unsigned index)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    helper->threads[index].tid = 0;
    helper->connections[index].socket = ends[0];

    bool sent = helper_send(helper->control, &index, sizeof(index), NULL, 0, ends[1]);

    close(ends[1]);
    if (!sent)
        disconnect(&helper->connections[index]);
    return sent;
}

// The index of a connection that is now the caller's, or -1.
static int take_connection(struct helper *helper, const struct helper_call *call)
{
    int count =
        call->resource.kind == RESOURCE_MEMORY_MAP ? MEMORY_MAP_THREADS : HELPER_MAX_THREADS;
    int index = 0;

    if (!helper->pid || (call->generation && call->generation != helper->generation) ||
        helper_is_overdue(helper->threads, call->resource))
        return -1;
    while (index < count && (helper->connections[index].busy || helper->threads[index].overdue))
        index++;
    if (index == count || (helper->connections[index].socket < 0 && !connect_thread(helper, index)))
        return -1;
    helper->connections[index].busy = true;
    helper->threads[index].pid = call->resource.pid;
    helper->threads[index].id = resource_id(call->resource);
    return index;
}

static bool is_runnable(pid_t pid, pid_t tid)
{
    char text[128];

    snprintf(text, sizeof(text), "/proc/%d/task/%d/stat", pid, tid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof(text) - 1);

    close(fd);
    text[MAX(length, 0)] = '\0';
    return strstr(text, ") R ");
}

static bool await_answer(const struct helper *helper, int index, int timeout_ms)
{
    uint64_t deadline_ns = clock_now_ns() + RUNNABLE_TIMEOUT_NS;
    int socket = helper->connections[index].socket;

    while (!is_readable(socket, timeout_ms)) {
        pid_t tid = helper->threads[index].tid;

        if (clock_now_ns() >= deadline_ns || (tid && !is_runnable(helper->pid, tid)))
            return is_readable(socket, 0);
    }
    return true;
}

// Charges a slow call to its resource's budget. Returns when calls may resume, or 0 if they may
// now.
static uint64_t charge_wait(struct helper *helper, uint64_t id, uint64_t began_ns)
{
    struct slow_resource *slow = &helper->slow[hash_mix(0, id) % SLOW_RESOURCES];
    uint64_t waited_ns = clock_now_ns() - began_ns;

    if (waited_ns < SLOW_CALL_NS)
        return 0;
    if (slow->id != id || began_ns >= slow->since_ns + NS_PER_S)
        *slow = (struct slow_resource){.id = id, .since_ns = began_ns};
    slow->waited_ns += waited_ns;
    return slow->waited_ns >= SLOW_BUDGET_NS ? slow->since_ns + NS_PER_S : 0;
}

// False if the thread is gone.
static bool take_answer(int socket, struct helper_call *call, struct helper_message *message)
{
    int passed;
    ssize_t size =
        helper_receive(socket, message, sizeof(*message), call->answer, call->answer_size, &passed);

    if (size < 0)
        return false;
    call->answer_size = size;
    call->resource = message->call.resource;
    call->keeps_fd = message->call.keeps_fd;
    call->fd = call->keeps_fd ? message->call.fd : passed;
    // The kernel drops a descriptor for which the receiver has no room.
    if (message->call.fd >= 0 && call->fd < 0)
        message->result = -EMFILE;
    return true;
}

// Sets *sent if the function has run, or still will.
static int exchange(struct helper *helper, struct helper_call *call, bool *sent)
{
    pthread_mutex_lock(&helper->lock);
    int index = take_connection(helper, call);
    bool is_owner = index >= 0 && pthread_equal(helper->owner, pthread_self());
    pthread_mutex_unlock(&helper->lock);

    if (index < 0)
        return -EAGAIN;
    struct connection *connection = &helper->connections[index];
    struct helper_message message = {.call = *call};
    int timeout_ms = call->resource.kind == RESOURCE_MEMORY_MAP ? MEMORY_MAP_TIMEOUT_MS
                     : is_owner                                 ? OWNER_TIMEOUT_MS
                                                                : WORKER_TIMEOUT_MS;
    uint64_t began_ns = clock_now_ns();

    call->generation = helper->generation;
    *sent = helper_send(connection->socket, &message, sizeof(message), call->request,
                        call->request_size, -1);
    bool overdue = *sent && !await_answer(helper, index, timeout_ms);
    bool answered = *sent && !overdue && take_answer(connection->socket, call, &message);

    pthread_mutex_lock(&helper->lock);
    connection->busy = false;
    if (is_owner && answered && message.slept) {
        helper->threads[index].id = resource_id(call->resource);
        connection->held_until_ns = charge_wait(helper, resource_id(call->resource), began_ns);
    }
    helper->threads[index].overdue = overdue || connection->held_until_ns;
    if (!answered && !overdue)
        disconnect(connection);
    pthread_mutex_unlock(&helper->lock);
    return answered ? message.result : -EAGAIN;
}

int helper_call(struct helper *helper, struct helper_call *call)
{
    bool sent;

    call->fd = -1;
    return helper ? exchange(helper, call, &sent) : call->function(call);
}

static int close_kept(struct helper_call *call)
{
    close(*(const int *)call->request);
    return 0;
}

void helper_close(struct helper *helper, struct resource resource, int fd, unsigned generation)
{
    struct helper_call call = {close_kept, resource, &fd,
                               sizeof(fd), .fd = -1, .generation = generation};
    bool sent = false;

    exchange(helper, &call, &sent);
    pthread_mutex_lock(&helper->lock);
    if (!sent && generation == helper->generation)
        VECTOR_PUSH(&helper->unclosed, (struct kept_fd){resource, fd, generation});
    pthread_mutex_unlock(&helper->lock);
}

static void end_overdue_call(struct helper *helper, int index)
{
    struct connection *connection = &helper->connections[index];
    struct helper_call call = {.fd = -1};
    struct helper_message message;

    if (connection->held_until_ns ? clock_now_ns() < connection->held_until_ns
                                  : !is_readable(connection->socket, 0))
        return;
    if (!connection->held_until_ns && !take_answer(connection->socket, &call, &message))
        disconnect(connection);
    if (call.keeps_fd)
        VECTOR_PUSH(&helper->unclosed,
                    (struct kept_fd){call.resource, call.fd, helper->generation});
    else if (call.fd >= 0)
        close(call.fd);
    connection->held_until_ns = 0;
    helper->threads[index].overdue = false;
}

static void review_connections(struct helper *helper)
{
    bool in_use = false;
    int idle = 0;

    for (int i = 0; i < HELPER_MAX_THREADS; i++) {
        struct connection *connection = &helper->connections[i];

        if (helper->threads[i].overdue)
            end_overdue_call(helper, i);
        else if (connection->busy)
            in_use = true;
        else if (connection->socket >= 0 && ++idle > IDLE_THREADS)
            disconnect(connection);
    }
    if (!in_use && waitpid(helper->pid, NULL, WNOHANG))
        forget_process(helper);
}

void helper_poll(struct helper *helper)
{
    if (!helper)
        return;
    pthread_mutex_lock(&helper->lock);
    if (helper->pid)
        review_connections(helper);
    __typeof__(helper->unclosed) unclosed = helper->unclosed;
    helper->unclosed = (__typeof__(unclosed)){0};
    pthread_mutex_unlock(&helper->lock);

    VECTOR_FOR_EACH (kept, &unclosed)
        helper_close(helper, kept->resource, kept->fd, kept->generation);
    VECTOR_FREE(&unclosed);
    helper_start(helper);
}

size_t helper_list_overdue(struct helper *helper, struct resource *out)
{
    size_t count = 0;

    pthread_mutex_lock(&helper->lock);
    FOR_EACH (thread, helper->threads, helper->pid ? HELPER_MAX_THREADS : 0) {
        uint64_t id = thread->id;

        if (thread->overdue && id)
            out[count++] = (struct resource){id >> RESOURCE_KIND_SHIFT, thread->pid,
                                             id % (UINT64_C(1) << RESOURCE_KIND_SHIFT)};
    }
    pthread_mutex_unlock(&helper->lock);
    return count;
}

unsigned helper_generation(const struct helper *helper)
{
    return helper ? helper->generation : 0;
}

uint64_t helper_cpu_ns(struct helper *helper)
{
    clockid_t clock;

    pthread_mutex_lock(&helper->lock);
    if (helper->pid && !clock_getcpuclockid(helper->pid, &clock)) {
        uint64_t cpu_ns = clock_read_ns(clock);

        helper->cpu_ns = MAX(helper->cpu_ns, cpu_ns);
    }
    uint64_t total_ns = helper->earlier_cpu_ns + helper->cpu_ns;
    pthread_mutex_unlock(&helper->lock);
    return total_ns;
}
