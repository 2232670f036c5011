// SPDX-License-Identifier: GPL-2.0-or-later
// The kernel's structures for sockets and epoll, cut down to the fields that are read.
#pragma once

#include "bpf/base/kernel.h"

#define STATE_SYN_SENT 2
#define STATE_TIME_WAIT 6
#define STATE_CLOSE 7
#define STATE_LISTEN 10
#define TYPE_STREAM 1
#define TYPE_DATAGRAM 2
#define PROTOCOL_TCP 6
#define PROTOCOL_UDP 17
#define FAMILY_NETLINK 16
#define LOOPBACK_NETWORK 127
#define SOCKET_HAS_NO_SPACE (1 << 2) // in socket.flags
#define PORT_WAS_CHOSEN 8            // in sk_userlocks
#define EVENT_IN 0x1
#define EVENT_OUT 0x4
#define EVENT_EDGE (1U << 31)

// NOLINTBEGIN(bugprone-reserved-identifier): CO-RE needs the kernel's own names.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head___net {
    struct list_head___net *next;
    struct list_head___net *prev;
};

struct hlist_node___net {
    struct hlist_node___net *next;
};

struct hlist_head___net {
    struct hlist_node___net *first;
};

struct wait_queue_head___net {
    struct list_head___net head;
};

struct wait_queue_entry___net {
    void *private;
    struct list_head___net entry;
};

struct rb_node___net {
    unsigned long __rb_parent_color;
    struct rb_node___net *rb_right;
    struct rb_node___net *rb_left;
};

struct eventpoll___net {
    struct wait_queue_head___net wq;
    struct {
        struct rb_node___net *rb_leftmost;
    } rbr;
};

// It begins with its node in the tree.
struct epitem___net {
    struct {
        struct file *file;
    } ffd;
    struct eventpoll___net *ep;
    struct {
        __u32 events;
    } event;
};

struct eppoll_entry___net {
    struct epitem___net *base;
    struct wait_queue_entry___net wait;
};

struct inet_bind_bucket___net {
    unsigned short port;
    struct hlist_node___net node;
    struct hlist_head___net owners; // until 6.8
    struct hlist_head___net bhash2; // from then on
};

struct inet_bind2_bucket___net {
    struct hlist_node___net bhash_node;
    struct hlist_head___net owners;
};

struct inet_bind_hashbucket___net {
    struct hlist_head___net chain;
};

struct inet_hashinfo___net {
    struct inet_bind_hashbucket___net *bhash;
    unsigned int bhash_size;
};

struct net___net {
    __u32 hash_mix;
    struct {
        struct {
            struct inet_hashinfo___net *hashinfo;
        } tcp_death_row;
    } ipv4;
};

struct sock_common___net {
    __u32 skc_daddr;
    __u32 skc_rcv_saddr;
    __u16 skc_dport;
    __u16 skc_num;
    unsigned short skc_family;
    unsigned char skc_state;
    struct hlist_node___net skc_bind_node;
    struct {
        struct net___net *net;
    } skc_net;
    struct in6_addr skc_v6_daddr;
    struct in6_addr skc_v6_rcv_saddr;
    int skc_incoming_cpu;
};

struct socket_wq___net {
    struct wait_queue_head___net wait;
};

struct socket___net {
    unsigned long flags;
};

struct sock___net {
    struct sock_common___net __sk_common;
    struct {
        __u32 qlen;
    } sk_receive_queue;
    struct socket_wq___net *sk_wq;
    struct socket___net *sk_socket;
    struct {
        struct {
            int counter;
        } refs;
    } sk_wmem_alloc;
    int sk_sndbuf;
    __u8 sk_userlocks;
    __u16 sk_protocol;
    __u16 sk_type;
    __u32 sk_max_ack_backlog;
};

struct tcp_sock___net {
    struct {
        struct {
            __u8 pingpong;
            __u32 lrcvtime;
        } icsk_ack;
    } inet_conn;
    __u64 bytes_received;
    __u64 bytes_sent;
    __u64 bytes_acked;
    __u64 bytes_retrans;
    __u64 tcp_mstamp;
    __u64 first_tx_mstamp;
    __u64 delivered_mstamp;
    __u32 segs_in;
    __u32 rcv_nxt;
    __u32 copied_seq;
    __u32 snd_nxt;
    __u32 snd_una;
    __u32 snd_wl1;
    __u32 write_seq;
    __u32 lsndtime;
    __u32 rcv_tstamp;
};

#pragma clang attribute pop
// NOLINTEND(bugprone-reserved-identifier)

#define OUTER(pointer, type, member)                                                               \
    ((type *)((void *)(pointer)-bpf_core_field_offset(type, member)))

static __always_inline bool file_is_socket(struct file *file)
{
    return (BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_MASK) == FILE_TYPE_SOCKET;
}

// An accepted socket inherits its listener's backlog. In case that is 0: only the end that connects
// counts its SYN among the bytes that were acknowledged.
static __always_inline bool tcp_is_client(struct sock___net *sock)
{
    struct tcp_sock___net *tcp = (void *)sock;

    if (BPF_CORE_READ(sock, sk_max_ack_backlog))
        return false;

    __u32 sequence = BPF_CORE_READ(tcp, bytes_acked) + BPF_CORE_READ(tcp, snd_nxt);
    __u32 data = BPF_CORE_READ(tcp, bytes_sent) - BPF_CORE_READ(tcp, bytes_retrans);
    return sequence - BPF_CORE_READ(tcp, snd_una) != data;
}

static __always_inline struct sock___net *sock_of(struct file *file)
{
    struct socket *socket = BPF_CORE_READ(file, private_data);

    return (void *)BPF_CORE_READ(socket, sk);
}

// More than any red-black tree in memory has.
#define MAX_TREE_DEPTH 48

// The item of an epoll set that follows this one, or 0. The set is not locked, so a change to it
// can make a walk skip or repeat items.
__noinline __u64 next_epoll_item(__u64 item)
{
    struct rb_node___net *node = (void *)item;
    struct rb_node___net *next = BPF_CORE_READ(node, rb_right);

    if (next) {
        for (int i = 0; i < MAX_TREE_DEPTH && next; i++) {
            node = next;
            next = BPF_CORE_READ(node, rb_left);
        }
        return (__u64)node;
    }
    for (int i = 0; i < MAX_TREE_DEPTH; i++) {
        next = (void *)(BPF_CORE_READ(node, __rb_parent_color) & ~3UL);
        if (!next || BPF_CORE_READ(next, rb_right) != node)
            break;
        node = next;
    }
    return (__u64)next;
}
