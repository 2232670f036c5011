// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/files/helper_process.h"

#include <dirent.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mem.h"

#define SLICE_NS (100 * NS_PER_US)
#define CLOSE_PATIENCE_NS (100 * NS_PER_MS)

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

bool helper_send(int socket, const void *header, size_t header_size, const void *body, size_t size,
                 int fd)
{
    struct iovec parts[] = {{(void *)header, header_size}, {(void *)body, size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = ARRAY_LEN(parts)};
    union descriptor_space space = {.bytes = {0}};

    if (fd >= 0) {
        space.header.cmsg_len = CMSG_LEN(sizeof(fd));
        space.header.cmsg_level = SOL_SOCKET;
        space.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&space.header), &fd, sizeof(fd));
        message.msg_control = &space;
        message.msg_controllen = sizeof(space);
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

ssize_t helper_receive(int socket, void *header, size_t header_size, void *body, size_t room,
                       int *fd)
{
    struct iovec parts[] = {{header, header_size}, {body, room}};
    union descriptor_space space;
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = ARRAY_LEN(parts),
                             .msg_control = &space,
                             .msg_controllen = sizeof(space)};
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

    *fd = -1;
    if (size < (ssize_t)header_size)
        return -1;
    if (message.msg_controllen >= CMSG_LEN(sizeof(*fd)))
        memcpy(fd, CMSG_DATA(&space.header), sizeof(*fd));
    return size - (ssize_t)header_size;
}

bool helper_is_overdue(const struct helper_thread *threads, struct resource resource)
{
    uint64_t id = resource_id(resource);
    // If reads from a device hang, path lookups on it will too.
    uint64_t implied = resource.kind == RESOURCE_PATHS
                           ? resource_id((struct resource){RESOURCE_FILES, 0, resource.device})
                           : id;

    FOR_EACH (thread, threads, id ? HELPER_MAX_THREADS : 0)
        if (thread->overdue && (thread->id == id || thread->id == implied))
            return true;
    return false;
}

bool helper_enter(struct helper_call *call, struct resource resource)
{
    struct helper_thread *thread = call->thread;

    if (thread) {
        if (thread->overdue || helper_is_overdue(thread - thread->index, resource))
            return false;
        thread->pid = resource.pid;
        thread->id = resource_id(resource);
    }
    call->resource = resource;
    return true;
}

static long count_sleeps(void)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static bool answer(struct helper_thread *thread, struct helper_message *message)
{
    struct helper_call *call = &message->call;
    long sleeps = count_sleeps();

    call->thread = thread;
    message->result = call->function(call);
    message->slept = count_sleeps() != sleeps;
    thread->id = 0;

    int passed = call->keeps_fd ? -1 : call->fd;
    bool sent = helper_send(thread->socket, message, sizeof(*message), call->answer,
                            message->result ? 0 : call->answer_size, passed);

    if (passed >= 0)
        close(passed);
    return sent;
}

static void *serve(void *context)
{
    struct helper_thread *thread = context;
    char *buffers = mem_resize(NULL, 2, HELPER_MAX_BYTES);
    int socket = thread->socket, none;
    struct helper_message message;

    thread->tid = gettid();
    while (helper_receive(socket, &message, sizeof(message), buffers, HELPER_MAX_BYTES, &none) >=
           0) {
        message.call.request = buffers;
        message.call.answer = buffers + HELPER_MAX_BYTES;
        if (!answer(thread, &message))
            break;
    }
    close(socket);
    free(buffers);
    return NULL;
}

// From Linux 6.12, a short slice gets a thread its turn sooner on a crowded CPU. Its share of the
// CPU stays the same.
static void set_priority(int nice)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attr = {.size = sizeof(attr), .policy = SCHED_OTHER, .nice = nice, .runtime_ns = SLICE_NS};

    setpriority(PRIO_PROCESS, 0, nice);
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attr, 0);
}

static void *close_files(void *descriptors)
{
    for (const int *fd = descriptors; *fd; fd++)
        close(*fd);
    free(descriptors);
    return NULL;
}

// Leaves `control` as descriptor 0, and no other. Closing a file on a hung mount waits for it, so a
// thread of their own closes those that have a path.
static void close_inherited(int control)
{
    VECTOR(int) files = {0};
    pthread_t closer;

    if (dup2(control, 0) != control)
        close(control);

    DIR *list = opendir("/proc/self/fd");
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        char first = '\0';

        if (!fd || fd == dirfd(list))
            continue;
        if (readlinkat(dirfd(list), entry->d_name, &first, 1) == 1 && first == '/')
            VECTOR_PUSH(&files, fd);
        else
            close(fd);
    }
    VECTOR_PUSH(&files, 0);
    if (!list || closedir(list) || pthread_create(&closer, NULL, close_files, files.items))
        _exit(1);

    struct timespec deadline = clock_timespec(clock_read_ns(CLOCK_REALTIME) + CLOSE_PATIENCE_NS);
    pthread_timedjoin_np(closer, NULL, &deadline);
}

// A mapping of a BPF map keeps the map in the kernel, as a descriptor does.
static void unmap_bpf_maps(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[256], *at;

    while (maps && fgets(line, sizeof(line), maps)) {
        uintptr_t start = strtoull(line, &at, 16);

        if (strstr(line, " anon_inode:bpf-map"))
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            munmap((void *)start, strtoull(at + 1, NULL, 16) - start);
    }
    if (maps)
        fclose(maps);
}

_Noreturn void helper_process_run(int control, struct helper_thread *threads, int nice)
{
    sigset_t all;
    unsigned index;
    int socket;

    // perftop's handlers are of no use here, and a fault ends the process even so.
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    set_priority(nice);
    prctl(PR_SET_NAME, "perftop-files");
    close_inherited(control);
    unmap_bpf_maps();
    malloc_trim(0);
    while (helper_receive(0, &index, sizeof(index), NULL, 0, &socket) >= 0) {
        pthread_t thread;

        if (socket < 0)
            continue;
        threads[index].index = index;
        threads[index].socket = socket;
        if (pthread_create(&thread, NULL, serve, &threads[index]))
            close(socket);
        else
            pthread_detach(thread);
    }
    _exit(0);
}
