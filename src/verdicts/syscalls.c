// SPDX-License-Identifier: GPL-2.0-or-later
#include "verdicts/syscalls.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/kernel_abi.h"
#include "base/mem.h"
#include "runtimes/futex.h"

#define FIRST_EPHEMERAL_PORT 32768

struct system_call {
    uint8_t kind;    // enum call_kind
    uint8_t operand; // enum call_operand
};

#define ON_FILE(name, kind) [SYS_##name] = {kind, OPERAND_DESCRIPTOR}
#define PLAIN(name, kind) [SYS_##name] = {kind, OPERAND_NONE}

static const struct system_call system_calls[SYSTEM_CALLS] = {
    ON_FILE(read, CALL_READ),
    ON_FILE(readv, CALL_READ),
    ON_FILE(pread64, CALL_READ),
    ON_FILE(preadv, CALL_READ),
    ON_FILE(preadv2, CALL_READ),
    ON_FILE(recvfrom, CALL_READ),
    ON_FILE(recvmsg, CALL_READ),
    ON_FILE(recvmmsg, CALL_READ),
    ON_FILE(write, CALL_WRITE),
    ON_FILE(writev, CALL_WRITE),
    ON_FILE(pwrite64, CALL_WRITE),
    ON_FILE(pwritev, CALL_WRITE),
    ON_FILE(pwritev2, CALL_WRITE),
    ON_FILE(sendto, CALL_WRITE),
    ON_FILE(sendmsg, CALL_WRITE),
    ON_FILE(sendmmsg, CALL_WRITE),
    ON_FILE(fsync, CALL_SYNC),
    ON_FILE(fdatasync, CALL_SYNC),
    ON_FILE(syncfs, CALL_SYNC),
    ON_FILE(sync_file_range, CALL_SYNC),
    PLAIN(sync, CALL_SYNC),
    PLAIN(msync, CALL_SYNC),
    ON_FILE(ftruncate, CALL_FILE),
    ON_FILE(fallocate, CALL_FILE),
    ON_FILE(fadvise64, CALL_FILE),
    ON_FILE(readahead, CALL_FILE),
    ON_FILE(getdents64, CALL_FILE),
    ON_FILE(lseek, CALL_FILE),
    ON_FILE(ioctl, CALL_FILE),
    ON_FILE(flock, CALL_FILE_LOCK),
    ON_FILE(fcntl, CALL_FILE_LOCK),
    ON_FILE(accept, CALL_ACCEPT),
    ON_FILE(accept4, CALL_ACCEPT),
    ON_FILE(connect, CALL_CONNECT),
    [SYS_ppoll] = {CALL_POLL, OPERAND_POLL_ARRAY},
    PLAIN(pselect6, CALL_POLL),
    PLAIN(epoll_pwait, CALL_POLL),
    PLAIN(epoll_pwait2, CALL_POLL),
    PLAIN(io_getevents, CALL_POLL),
    PLAIN(io_pgetevents, CALL_POLL),
    PLAIN(io_uring_enter, CALL_POLL),
    PLAIN(nanosleep, CALL_SLEEP),
    PLAIN(clock_nanosleep, CALL_SLEEP),
    [SYS_futex] = {CALL_FUTEX, OPERAND_FUTEX},
    PLAIN(semop, CALL_SEMAPHORE),
    PLAIN(semtimedop, CALL_SEMAPHORE),
    PLAIN(msgrcv, CALL_SEMAPHORE),
    PLAIN(mq_timedreceive, CALL_SEMAPHORE),
    PLAIN(wait4, CALL_WAIT),
    PLAIN(waitid, CALL_WAIT),
    PLAIN(clone, CALL_FORK),
    PLAIN(clone3, CALL_FORK),
    PLAIN(rt_sigsuspend, CALL_SIGNAL),
    PLAIN(rt_sigtimedwait, CALL_SIGNAL),
#ifdef SYS_poll // the calls that newer architectures do without
    [SYS_poll] = {CALL_POLL, OPERAND_POLL_ARRAY},
    PLAIN(select, CALL_POLL),
    PLAIN(epoll_wait, CALL_POLL),
    PLAIN(vfork, CALL_FORK),
    PLAIN(pause, CALL_SIGNAL),
#endif
};

void calls_fill_operands(uint8_t *operands)
{
    for (size_t i = 0; i < SYSTEM_CALLS; i++)
        operands[i] = system_calls[i].operand;
}

enum call_kind call_kind_of(const struct call *call)
{
    if (call->number < 0 || call->number >= SYSTEM_CALLS)
        return CALL_OTHER;
    // select() and poll() on nothing are how some programs sleep, or wait for a signal.
    if (system_calls[call->number].operand == OPERAND_POLL_ARRAY && !call->arguments[1])
        return call->number == SYS_ppoll && !call->arguments[2] ? CALL_SIGNAL : CALL_SLEEP;
    if (system_calls[call->number].kind == CALL_POLL && !call->arguments[0] &&
        !call->arguments[1] && !call->arguments[2])
        return CALL_SLEEP;
    return system_calls[call->number].kind;
}

static bool is_client(const struct socket_ends *socket)
{
    if (socket->family == AF_UNIX)
        return socket->peer_port && !socket->local_port;
    return socket->peer_port && socket->local_port >= FIRST_EPHEMERAL_PORT &&
           socket->local_port > socket->peer_port;
}

enum target_kind call_target_kind(const struct call *call)
{
    if (call->number == SYS_futex)
        return glibc_futex_kind(call);
    if (!call->has_file)
        return TARGET_NONE;
    // The two ends of a socketpair have no names, and neither is a client.
    if (S_ISSOCK(call->file_mode))
        return is_client(&call->socket) && (call->socket.family != AF_UNIX || call->path.length)
                   ? TARGET_CLIENT_SOCKET
                   : TARGET_SOCKET;
    if (S_ISFIFO(call->file_mode))
        return TARGET_PIPE;
    return S_ISREG(call->file_mode) || S_ISDIR(call->file_mode) ? TARGET_FILE : TARGET_DEVICE;
}

void path_unreverse(const struct reversed_path *path, char out[TARGET_NAME_BYTES])
{
    size_t end = MIN(path->length, sizeof(path->bytes));
    char *to = stpcpy(out, path->whole ? "" : "...");

    while (end) {
        size_t start = end - 1;

        while (start && path->bytes[start - 1])
            start--;
        *to++ = '/';
        to = mempcpy(to, path->bytes + start, end - 1 - start);
        // A name that fills its room has most likely lost its end.
        if (end - start == PATH_COMPONENT_BYTES)
            memset(to - 3, '.', 3);
        end = start;
    }
    stpcpy(to, to == out ? "/" : "");
}

void socket_name_peer(const struct socket_ends *socket, char name[TARGET_NAME_BYTES])
{
    // Java reaches IPv4 peers through IPv6 sockets.
    static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};
    bool is_mapped =
        socket->family == AF_INET6 && !memcmp(socket->peer_address, mapped, sizeof(mapped));
    bool is_v6 = socket->family == AF_INET6 && !is_mapped;
    char address[INET6_ADDRSTRLEN] = "";

    inet_ntop(is_v6 ? AF_INET6 : AF_INET, socket->peer_address + (is_mapped ? sizeof(mapped) : 0),
              address, sizeof(address));
    snprintf(name, TARGET_NAME_BYTES, is_v6 ? "[%s]:%u" : "%s:%u", address, socket->peer_port);
}

static void name_socket(const struct call *call, char name[TARGET_NAME_BYTES])
{
    const struct socket_ends *socket = &call->socket;
    bool is_internet = socket->family == AF_INET6 || socket->family == AF_INET;

    if (socket->family == AF_UNIX && call->path.length) {
        bool is_abstract = !call->path.bytes[0];

        snprintf(name, TARGET_NAME_BYTES, "%s%.*s", is_abstract ? "@" : "",
                 (int)MIN(call->path.length, PATH_BYTES) - is_abstract,
                 call->path.bytes + is_abstract);
    } else if (is_internet && socket->peer_port) {
        socket_name_peer(socket, name);
    } else if (is_internet) {
        snprintf(name, TARGET_NAME_BYTES, "*:%u", socket->local_port);
    } else {
        snprintf(name, TARGET_NAME_BYTES, "socket:[%llu]", call->file_inode);
    }
}

bool call_name_target(const struct call *call, char name[TARGET_NAME_BYTES])
{
    const struct reversed_path *path = &call->path;

    if (call_target_kind(call) == TARGET_THREAD)
        snprintf(name, TARGET_NAME_BYTES, "thread %d", (int)call->arguments[2]);
    else if (call->number == SYS_wait4 && (int)call->arguments[0] > 0)
        snprintf(name, TARGET_NAME_BYTES, "pid %d", (int)call->arguments[0]);
    else if (!call->has_file)
        return false;
    else if (S_ISSOCK(call->file_mode))
        name_socket(call, name);
    else if (S_ISFIFO(call->file_mode) && path->length <= 1)
        snprintf(name, TARGET_NAME_BYTES, "pipe:[%llu]", call->file_inode);
    // An eventfd and the like have a name, but no place in any directory.
    else if (!path->whole && path->length && strnlen(path->bytes, PATH_BYTES) + 1 == path->length)
        snprintf(name, TARGET_NAME_BYTES, "%.*s", PATH_BYTES, path->bytes);
    else
        path_unreverse(path, name);
    return true;
}

size_t command_line_of(const struct capture *capture, char out[COMMAND_LINE_BYTES])
{
    size_t copied = MIN(capture->command_bytes, COMMAND_LINE_BYTES);
    size_t length = MIN(capture->argument_bytes, copied);

    // A title that overwrites the arguments' last NUL goes on to the next one, as it does for ps.
    if (length && capture->command[length - 1])
        length = MAX(strnlen(capture->command, copied), length);

    bool is_cut = length == COMMAND_LINE_BYTES && capture->argument_bytes != length;
    for (size_t i = 0; i < length; i++)
        out[i] = (char)(capture->command[i] ? capture->command[i] : ' ');
    if (is_cut && memcmp(out + length - 3, "   ", 3) != 0)
        memset(out + length - 3, '.', 3);
    while (length && out[length - 1] == ' ')
        length--;
    return length;
}
