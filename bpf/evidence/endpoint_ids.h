// SPDX-License-Identifier: GPL-2.0-or-later
// Gives an endpoint the same id, whether it is seen from its owner or from who waits for it.
#pragma once

#include "bpf/contract/endpoints.h"
#include "bpf/evidence/socket_types.h"

#define FILE_TYPE_FIFO 0010000
#define OPEN_FOR_READING 0x1 // in f_mode
#define OPEN_FOR_WRITING 0x2

static __always_inline bool file_is_pipe(struct file *file)
{
    return (BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_MASK) == FILE_TYPE_FIFO;
}

static __always_inline __u64 mixed(__u64 first, __u64 second)
{
    first *= 0x9e3779b97f4a7c15ULL;
    return (first ^ first >> 32) + second;
}

static __always_inline __u64 endpoint_id(enum endpoint_kind kind, __u64 value)
{
    return mixed(value, kind);
}

// The two initial sequence numbers tell a connection in any namespace, and behind any NAT.
static __always_inline __u64 tcp_endpoint_id(struct sock___net *sock, bool of_peer)
{
    struct tcp_sock___net *tcp = (void *)sock;
    __u64 own = (__u32)(BPF_CORE_READ(tcp, snd_una) - BPF_CORE_READ(tcp, bytes_acked) +
                        tcp_is_client(sock));
    __u64 peers = (__u32)(BPF_CORE_READ(tcp, rcv_nxt) - BPF_CORE_READ(tcp, bytes_received));

    return endpoint_id(ENDPOINT_TCP, of_peer ? peers << 32 | own : own << 32 | peers);
}

// An address of either family as one word, which is 0 for the wildcard.
static __always_inline __u64 address_word(struct sock_common___net *sock, bool of_peer,
                                          bool *is_loopback)
{
    __u32 v4 = of_peer ? BPF_CORE_READ(sock, skc_daddr) : BPF_CORE_READ(sock, skc_rcv_saddr);
    __u64 v6[2];

    *is_loopback = (__u8)v4 == LOOPBACK_NETWORK;
    if (BPF_CORE_READ(sock, skc_family) != FAMILY_INET6 ||
        !bpf_core_field_exists(sock->skc_v6_daddr))
        return v4;
    bpf_core_read(v6, sizeof(v6), of_peer ? &sock->skc_v6_daddr : &sock->skc_v6_rcv_saddr);
    if (!v6[0] && (__u32)v6[1] == __builtin_bswap32(0xffff))
        return v4;
    *is_loopback = !v6[0] && v6[1] == __builtin_bswap64(1);
    return mixed(v6[0], v6[1]);
}

// `is_private` is for loopback and the wildcard, which mean something only in one namespace.
static __always_inline __u64 port_id(struct sock___net *sock, __u64 address, __u16 port,
                                     bool is_private)
{
    __u64 namespace = is_private && bpf_core_field_exists(sock->__sk_common.skc_net.net)
                          ? (__u64)BPF_CORE_READ(sock, __sk_common.skc_net.net)
                          : 0;
    __u64 service = (__u64)BPF_CORE_READ(sock, sk_protocol) << 16 | port;

    return endpoint_id(ENDPOINT_PORT, mixed(mixed(address, namespace), service));
}
