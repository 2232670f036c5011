// SPDX-License-Identifier: GPL-2.0-or-later
// Finds what a system call waits on: a file, a socket's peer, or a futex and its owner.
#pragma once

#include <linux/errno.h>

#include "bpf/base/cgroups.h"
#include "bpf/base/other_task.h"
#include "bpf/base/paths.h"
#include "bpf/evidence/poll_table.h"

// How a program reaches a task's memory.
struct user_memory {
    struct task_struct *task;
    bool is_current;
    struct bounce_buffer *bounce; // if it is the current task
};

// False in an iterator that may not sleep. User space then reads the memory afterwards.
static __always_inline bool reads_memory_here(struct user_memory memory)
{
    return memory.is_current || has_sleepable_iterator();
}

// At most COPY_STEP bytes. A failure leaves zeros.
static __always_inline long read_user(void *to, __u32 size, __u64 from, struct user_memory memory)
{
    if (!reads_memory_here(memory))
        return -1;
    if (!memory.is_current)
        return read_other_task(to, size, from, memory.task);

    long failed = bpf_probe_read_user(memory.bounce, size, (void *)from);
    bpf_probe_read_kernel(to, size, memory.bounce);
    return failed;
}

// Only the listening side has a name, which an accepted socket shares.
static __always_inline void describe_unix_socket(struct call *call, struct sock *sock)
{
    struct unix_sock *self = (void *)sock;
    struct unix_sock *peer = (void *)BPF_CORE_READ(self, peer);
    struct unix_address *address = BPF_CORE_READ(self, addr);

    call->socket.local_port = address != NULL;
    call->socket.peer_port = peer != NULL;
    if (!address)
        address = BPF_CORE_READ(peer, addr);

    __u64 length = BPF_CORE_READ(address, len) - sizeof(__u16);
    if (address && length <= sizeof(address->name[0].sun_path) &&
        !bpf_probe_read_kernel(call->path.bytes, length,
                               (void *)address + bpf_core_field_offset(address->name) +
                                   sizeof(__u16)))
        call->path.length = length;
}

// For a unix socket, only the family.
static __always_inline void read_socket_ends(struct socket_ends *ends, struct sock *sock)
{
    *ends = (struct socket_ends){.family = BPF_CORE_READ(sock, __sk_common.skc_family)};
    if (ends->family == FAMILY_UNIX)
        return;
    ends->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
    ends->peer_port = __builtin_bswap16(BPF_CORE_READ(sock, __sk_common.skc_dport));
    if (ends->family == FAMILY_INET)
        bpf_core_read(ends->peer_address, sizeof(__u32), &sock->__sk_common.skc_daddr);
    if (ends->family == FAMILY_INET6 && bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
        bpf_core_read(ends->peer_address, sizeof(ends->peer_address),
                      &sock->__sk_common.skc_v6_daddr);
}

static __always_inline void describe_socket(struct call *call, struct file *file)
{
    struct socket *socket = BPF_CORE_READ(file, private_data);
    struct sock *sock = BPF_CORE_READ(socket, sk);

    read_socket_ends(&call->socket, sock);
    if (call->socket.family == FAMILY_UNIX && bpf_core_type_exists(struct unix_sock))
        describe_unix_socket(call, sock);
}

__noinline int describe_file(__u32 entry, __u64 address)
{
    struct capture *capture = capture_at(entry);
    struct file *file = (void *)address;

    if (!capture || !file)
        return 0;

    struct call *call = &capture->call;
    call->has_file = true;
    call->file_mode = BPF_CORE_READ(file, f_inode, i_mode);
    call->file_inode = BPF_CORE_READ(file, f_inode, i_ino);
    call->path.length = 0;
    call->path.whole = false;
    if ((call->file_mode & FILE_TYPE_MASK) == FILE_TYPE_SOCKET)
        describe_socket(call, file);
    else
        file_path_of((__u64)file, PATH_IN(capture, call.path));
    return 0;
}

static __always_inline enum call_operand operand_of(const struct call *call)
{
    __u64 number = (__u32)call->number;

    asm volatile("" : "+r"(number));
    return number < SYSTEM_CALLS ? call_operands[number] : OPERAND_NONE;
}

static __always_inline bool read_first_argument(const struct call *call, struct user_memory memory,
                                                __u32 *argument)
{
    *argument = call->arguments[0];
    return !call->has_packed_arguments ||
           !read_user(argument, sizeof(*argument), call->arguments[1], memory);
}

static __always_inline struct file *only_polled_file(const struct call *call,
                                                     struct user_memory memory)
{
    __u32 descriptor;

    if (!reads_memory_here(memory)) {
        struct poll_table_entry___net *first = first_poll_entry(poll_table_of(memory.task));

        return BPF_CORE_READ(first, filp);
    }
    return read_user(&descriptor, sizeof(descriptor), call->arguments[0], memory)
               ? NULL
               : file_of(memory.task, descriptor);
}

// Returns the address of the struct file, if the call is on one.
static __always_inline __u64 describe_operand(struct capture *capture, struct user_memory memory)
{
    struct call *call = &capture->call;
    enum call_operand operand = operand_of(call);
    __u64 file = 0;
    __u32 descriptor;

    if (!read_first_argument(call, memory, &descriptor))
        return 0;
    if (operand == OPERAND_FUTEX)
        call->has_futex_words =
            !read_user(call->futex_words, sizeof(call->futex_words), call->arguments[0], memory);
    if (operand == OPERAND_DESCRIPTOR)
        file = (__u64)file_of(memory.task, descriptor);
    if (operand == OPERAND_POLL_ARRAY && call->arguments[1] == 1)
        file = (__u64)only_polled_file(call, memory);
    describe_file(entry_of(capture), file);
    return file;
}
