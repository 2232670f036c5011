// SPDX-License-Identifier: GPL-2.0-or-later
// Names the endpoints that a blocked thread waits for, so that their owners can be found.
#pragma once

#include "bpf/evidence/endpoint_ids.h"
#include "bpf/evidence/operands.h"
#include "bpf/evidence/socket_peers.h"
#include "bpf/evidence/syscalls.h"

// NULL if the list is full.
static __always_inline struct awaited_endpoint *add_awaited(struct capture *capture)
{
    if (!capture)
        return NULL;

    struct awaited_list *list = &capture->awaited;
    __u64 index = list->count;

    asm volatile("" : "+r"(index));
    if (index >= MAX_AWAITED)
        return NULL;

    struct awaited_endpoint *awaited = &list->items[index];
    __builtin_memset(awaited, 0, sizeof(*awaited));
    list->count = index + 1;
    return awaited;
}

// Without a connection, the other side is whoever has bound the port.
static __always_inline void await_port(struct awaited_endpoint *awaited, struct sock___net *sock)
{
    __u16 port = awaited->socket.peer_port;
    bool is_loopback;
    __u64 address = address_word((void *)sock, true, &is_loopback);

    awaited->id = port_id(sock, address, port, is_loopback);
    if (tcp_peer_is_local((void *)sock))
        awaited->second_id = port_id(sock, 0, port, true);
    else
        awaited->is_ambiguous = true;
}

__noinline int await_socket(__u32 entry, __u64 file, __u32 wait)
{
    struct capture *capture = capture_at(entry);
    struct sock___net *sock = sock_of((void *)file);
    struct tcp_sock___net *tcp = (void *)sock;
    __u8 state = BPF_CORE_READ(sock, __sk_common.skc_state);
    struct awaited_endpoint *awaited = state != STATE_LISTEN ? add_awaited(capture) : NULL;

    if (!awaited)
        return 0;
    awaited->socket_wait = wait;
    awaited->has_answered = BPF_CORE_READ(sock, sk_receive_queue.qlen) != 0;
    read_socket_ends(&awaited->socket, (void *)sock);
    if (awaited->socket.family == FAMILY_UNIX && bpf_core_type_exists(struct unix_sock)) {
        awaited->id =
            endpoint_id(ENDPOINT_UNIX, (__u64)BPF_CORE_READ((struct unix_sock *)sock, peer));
    } else if (awaited->socket.family != FAMILY_INET && awaited->socket.family != FAMILY_INET6) {
        capture->awaited.count--;
    } else if (BPF_CORE_READ(sock, sk_protocol) != PROTOCOL_TCP || state == STATE_SYN_SENT) {
        await_port(awaited, sock);
    } else {
        awaited->id = tcp_endpoint_id(sock, true);
        awaited->asked_ns = BPF_CORE_READ(tcp, first_tx_mstamp) * 1000;
    }
    return 0;
}

// For the descriptor of a call, if it is a pipe or the call is for a lock.
__noinline int await_file(__u32 entry, __u64 address, int number)
{
    struct file *file = (void *)address;
    __u64 inode = (__u64)BPF_CORE_READ(file, f_inode);
    bool is_lock = number == __NR_flock || number == __NR_fcntl;
    struct awaited_endpoint *awaited =
        is_lock || file_is_pipe(file) ? add_awaited(capture_at(entry)) : NULL;

    if (!awaited)
        return 0;
    if (is_lock) {
        awaited->id = endpoint_id(ENDPOINT_LOCK_AGAINST, address);
        awaited->second_id = endpoint_id(ENDPOINT_LOCK, inode);
        return 0;
    }

    bool writes = number == __NR_write || number == __NR_writev ||
                  !(BPF_CORE_READ(file, f_mode) & OPEN_FOR_READING);
    awaited->id = endpoint_id(writes ? ENDPOINT_PIPE_READER : ENDPOINT_PIPE_WRITER, inode);
    return 0;
}

// The call's own pipe is in the list already.
__noinline int await_polled(__u32 entry, __u64 file, __u32 wait)
{
    if (!file_is_pipe((void *)file))
        return await_socket(entry, file, wait);

    struct capture *capture = capture_at(entry);
    return capture && !capture->awaited.count ? await_file(entry, file, __NR_write) : 0;
}

// `mount` is a struct vfsmount. FUSE's data of a mount begins with its connection.
__noinline int await_daemon(__u32 entry, __u64 mount)
{
    struct super_block *file_system = BPF_CORE_READ((struct vfsmount *)mount, mnt_sb);
    struct awaited_endpoint *awaited =
        BPF_CORE_READ(file_system, s_magic) == FUSE_MAGIC ? add_awaited(capture_at(entry)) : NULL;

    if (awaited)
        awaited->id = endpoint_id(ENDPOINT_FUSE,
                                  kernel_word_at((__u64)BPF_CORE_READ(file_system, s_fs_info)));
    return 0;
}
