// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the other end of a connection on this machine, and whether anyone waits for work on it.
#pragma once

#include "bpf/evidence/socket_types.h"

#define MAX_PORT_BUCKETS 8
#define MAX_PORT_SOCKETS 128
#define MAX_DEDICATED_ITEMS 4

enum peer_state {
    PEER_MAY_WAIT, // for work on its socket, or it was not found
    PEER_ABSENT,   // nobody waits on its socket
    PEER_BUSY,     // it has left the request unread, or the epoll set that it keeps for it
};

// A tracing program has no helper that looks a socket up, so this goes through those that share the
// peer's port. Global functions have each loop verified once.
__noinline __u64 peer_among_owners(__u64 first, __u64 address)
{
    struct sock_common___net *self = (void *)address;
    struct hlist_node___net *node = (void *)first;
    __u16 port = __builtin_bswap16(BPF_CORE_READ(self, skc_num));

    for (int i = 0; i < MAX_PORT_SOCKETS && node; i++) {
        struct sock_common___net *other = OUTER(node, struct sock_common___net, skc_bind_node);

        if (BPF_CORE_READ(other, skc_dport) == port &&
            BPF_CORE_READ(other, skc_net.net) == BPF_CORE_READ(self, skc_net.net))
            return (__u64)other;
        node = BPF_CORE_READ(node, next);
    }
    return 0;
}

__noinline __u64 peer_in_bucket(__u64 bucket_address, __u64 address)
{
    struct inet_bind_bucket___net *bucket = (void *)bucket_address;

    if (bpf_core_field_exists(bucket->owners))
        return peer_among_owners((__u64)BPF_CORE_READ(bucket, owners.first), address);
    if (!bpf_core_field_exists(bucket->bhash2))
        return 0;

    struct hlist_node___net *node = BPF_CORE_READ(bucket, bhash2.first);
    __u64 peer = 0;

    for (int i = 0; i < MAX_PORT_BUCKETS && node && !peer; i++) {
        struct inet_bind2_bucket___net *by_address =
            OUTER(node, struct inet_bind2_bucket___net, bhash_node);

        peer = peer_among_owners((__u64)BPF_CORE_READ(by_address, owners.first), address);
        node = BPF_CORE_READ(node, next);
    }
    return peer;
}

__noinline __u64 local_tcp_peer(__u64 address)
{
    struct sock_common___net *self = (void *)address;
    struct net___net *net = NULL;

    if (!bpf_core_field_exists(self->skc_net.net) ||
        !bpf_core_field_exists(net->ipv4.tcp_death_row.hashinfo))
        return 0;
    net = BPF_CORE_READ(self, skc_net.net);

    struct inet_hashinfo___net *table = BPF_CORE_READ(net, ipv4.tcp_death_row.hashinfo);
    __u16 port = __builtin_bswap16(BPF_CORE_READ(self, skc_dport));
    __u64 index = (port + BPF_CORE_READ(net, hash_mix)) & (BPF_CORE_READ(table, bhash_size) - 1);
    struct inet_bind_hashbucket___net *head =
        (void *)BPF_CORE_READ(table, bhash) +
        index * bpf_core_type_size(struct inet_bind_hashbucket___net);
    struct hlist_node___net *node = BPF_CORE_READ(head, chain.first);
    __u64 peer = 0;

    for (int i = 0; i < MAX_PORT_BUCKETS && node && !peer; i++) {
        struct inet_bind_bucket___net *bucket = OUTER(node, struct inet_bind_bucket___net, node);

        if (BPF_CORE_READ(bucket, port) == port)
            peer = peer_in_bucket((__u64)bucket, address);
        node = BPF_CORE_READ(node, next);
    }
    return peer;
}

// Whether it leads to its own network namespace.
static __always_inline bool tcp_peer_is_local(struct sock_common___net *self)
{
    __u32 peer = BPF_CORE_READ(self, skc_daddr);
    __u64 from[2], to[2];

    // IPv6 puts a loopback address in the field for IPv4, unless the address is a mapped one.
    if (BPF_CORE_READ(self, skc_family) == FAMILY_INET6 &&
        bpf_core_field_exists(self->skc_v6_daddr)) {
        bpf_core_read(from, sizeof(from), &self->skc_v6_rcv_saddr);
        bpf_core_read(to, sizeof(to), &self->skc_v6_daddr);
        if (to[0] || (__u32)to[1] != __builtin_bswap32(0xffff))
            return from[0] == to[0] && from[1] == to[1];
    }
    return (__u8)peer == LOOPBACK_NETWORK || peer == BPF_CORE_READ(self, skc_rcv_saddr);
}

// Whether an epoll set serves only one socket, as that of a PostgreSQL backend does.
__noinline int epoll_is_dedicated(__u64 address)
{
    struct eventpoll___net *set = (void *)address;
    struct epitem___net *item = (void *)BPF_CORE_READ(set, rbr.rb_leftmost);
    int sockets = 0;

    for (int i = 0; i < MAX_DEDICATED_ITEMS && item; i++) {
        sockets += file_is_socket(BPF_CORE_READ(item, ffd.file));
        item = (void *)next_epoll_item((__u64)item);
    }
    return !item && sockets == 1;
}

static __always_inline struct list_head___net *first_waiter(struct wait_queue_head___net *queue)
{
    struct list_head___net *head =
        (void *)queue + bpf_core_field_offset(struct wait_queue_head___net, head);
    struct list_head___net *first = BPF_CORE_READ(head, next);

    return first == head ? NULL : first;
}

// Returns an enum peer_state. Just after a reply, a server may not be back in its wait yet.
__noinline int state_of_peer(__u64 address, __u32 has_replied)
{
    struct sock___net *peer = (void *)address;

    if (!peer)
        return PEER_MAY_WAIT;
    if (BPF_CORE_READ(peer, __sk_common.skc_state) == STATE_TIME_WAIT)
        return PEER_ABSENT;
    if (!has_replied && BPF_CORE_READ(peer, sk_receive_queue.qlen))
        return PEER_BUSY;

    void *queues = BPF_CORE_READ(peer, sk_wq);
    struct list_head___net *first =
        queues ? first_waiter(queues + bpf_core_field_offset(struct socket_wq___net, wait)) : NULL;
    if (!first)
        return PEER_ABSENT;

    // Only epoll's entries belong to no task.
    struct wait_queue_entry___net *waiter = OUTER(first, struct wait_queue_entry___net, entry);
    if (BPF_CORE_READ(waiter, private) || !bpf_core_type_exists(struct eppoll_entry___net))
        return PEER_MAY_WAIT;

    // An event loop that is not in its wait may be serving someone else.
    struct eppoll_entry___net *entry = OUTER(waiter, struct eppoll_entry___net, wait);
    void *set = BPF_CORE_READ(entry, base, ep);
    if (first_waiter(set + bpf_core_field_offset(struct eventpoll___net, wq)) ||
        !epoll_is_dedicated((__u64)set))
        return PEER_MAY_WAIT;
    return PEER_BUSY;
}
