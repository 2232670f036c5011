// SPDX-License-Identifier: GPL-2.0-or-later
// Tells from one socket's state what a thread waits on it for.
#pragma once

#include "bpf/contract/shared.h"
#include "bpf/evidence/socket_peers.h"

#define DNS_PORT 53
#define MAX_PEER_SEARCHES 4
// A request this long before a wait is what the wait was for.
#define JUST_BEFORE_US 2000
// At any HZ, longer than a delayed ACK takes, and shorter than the usual keep-alive.
#define ACK_JIFFIES 250
// By then a delayed ACK has been sent.
#define DELAYED_ACK_US 100000
#define POLL_CHUNK_WORDS 8

// A look at the descriptors of one wait.
struct socket_survey {
    __u64 task;
    __u64 start_us;
    __u64 woken_us; // 0 while the wait is open
    __u64 telling_file;
    __u64 previous_file; // in the kernel's table of a poll
    __u64 awaited_files[MAX_AWAITED];
    __u32 entry; // whose workspace this is
    __u8 awaited_waits[MAX_AWAITED];
    __u8 awaited_count;
    __u16 waits;
    __u8 looked_at;
    __u8 peer_searches;
    bool is_epoll;                 // whose set may have changed during the wait
    bool has_one;                  // descriptor
    __u64 chunk[POLL_CHUNK_WORDS]; // of poll's array, or of a set of select's
};

enum last_speaker {
    SPOKE_NOBODY,
    SPOKE_PEER,
    SPOKE_SELF,
    SPOKE_PROBABLY_SELF,
};

// Which end of a connection was the last to send data.
static __always_inline enum last_speaker last_speaker_of(struct tcp_sock___net *tcp)
{
    bool has_received = BPF_CORE_READ(tcp, bytes_received);

    if (!BPF_CORE_READ(tcp, bytes_sent))
        return has_received ? SPOKE_PEER : SPOKE_NOBODY;

    __u32 sent_at = BPF_CORE_READ(tcp, lsndtime);
    __s32 lead = (__s32)(sent_at - BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime));

    if (!has_received || lead > 0 || BPF_CORE_READ(tcp, snd_una) != BPF_CORE_READ(tcp, snd_nxt))
        return SPOKE_SELF;
    // Both within one jiffy. If this end was the later, its quick answer has set pingpong, and the
    // last segment to arrive was a bare ACK. But the answer to a keep-alive is one too.
    if (lead < 0 || BPF_CORE_READ(tcp, snd_wl1) != BPF_CORE_READ(tcp, rcv_nxt) ||
        !BPF_CORE_READ(tcp, inet_conn.icsk_ack.pingpong))
        return SPOKE_PEER;
    return BPF_CORE_READ(tcp, rcv_tstamp) - sent_at < ACK_JIFFIES ? SPOKE_SELF
                                                                  : SPOKE_PROBABLY_SELF;
}

static __always_inline bool leads_to_dns(struct sock___net *sock)
{
    return BPF_CORE_READ(sock, __sk_common.skc_dport) == __builtin_bswap16(DNS_PORT);
}

static __always_inline bool is_late_in_wait(const struct socket_survey *survey, __u64 time_us)
{
    return survey->woken_us && time_us > (survey->start_us + survey->woken_us) / 2;
}

// Another thread may have sent near the end of a long wait, which was then for something else.
static __always_inline bool sent_early_enough(const struct socket_survey *survey,
                                              struct tcp_sock___net *tcp)
{
    return !is_late_in_wait(survey, BPF_CORE_READ(tcp, first_tx_mstamp));
}

// What has ended a wait hides who had spoken last. It is a reply if it is the first data, or if the
// request was unacknowledged when the wait began. Earlier data would also have led to a delayed
// ACK, which clears pingpong.
static __always_inline bool is_reply(const struct socket_survey *survey, struct tcp_sock___net *tcp,
                                     __u32 unread)
{
    return BPF_CORE_READ(tcp, bytes_received) == unread ||
           BPF_CORE_READ(tcp, delivered_mstamp) > survey->start_us ||
           (BPF_CORE_READ(tcp, inet_conn.icsk_ack.pingpong) &&
            BPF_CORE_READ(tcp, first_tx_mstamp) + JUST_BEFORE_US > survey->start_us &&
            survey->woken_us > survey->start_us + DELAYED_ACK_US);
}

static __always_inline enum socket_wait tcp_client_wait(struct socket_survey *survey,
                                                        struct sock___net *sock, __u32 unread)
{
    struct tcp_sock___net *tcp = (void *)sock;

    if (unread) {
        if (!survey->woken_us || BPF_CORE_READ(tcp, tcp_mstamp) < survey->start_us ||
            !BPF_CORE_READ(tcp, bytes_sent))
            return SOCKET_UNKNOWN;
        if (!is_reply(survey, tcp, unread))
            return SOCKET_MAYBE_REPLY;
    } else {
        enum last_speaker speaker = last_speaker_of(tcp);

        if (speaker != SPOKE_SELF)
            return speaker == SPOKE_PROBABLY_SELF ? SOCKET_MAYBE_REPLY : SOCKET_QUIET;
    }
    if (!sent_early_enough(survey, tcp))
        return SOCKET_MAYBE_REPLY;
    if (leads_to_dns(sock))
        return SOCKET_DNS;
    if (!tcp_peer_is_local((void *)sock))
        return SOCKET_REPLY;
    if (survey->peer_searches >= MAX_PEER_SEARCHES)
        return SOCKET_MAYBE_REPLY;
    survey->peer_searches++;
    return state_of_peer(local_tcp_peer((__u64)sock), unread) == PEER_MAY_WAIT ? SOCKET_MAYBE_REPLY
                                                                               : SOCKET_REPLY;
}

static __always_inline enum socket_wait tcp_wait(struct socket_survey *survey,
                                                 struct sock___net *sock, __u32 events)
{
    struct tcp_sock___net *tcp = (void *)sock;
    __u8 state = BPF_CORE_READ(sock, __sk_common.skc_state);
    bool is_client = tcp_is_client(sock);
    // A FIN counts as a byte.
    __u32 unread = BPF_CORE_READ(tcp, rcv_nxt) - BPF_CORE_READ(tcp, copied_seq);

    if (state == STATE_SYN_SENT)
        return sent_early_enough(survey, tcp) ? SOCKET_CONNECT : SOCKET_UNKNOWN;
    if (events & EVENT_OUT) {
        // The answer to its SYN, or giving up on one, has ended the wait.
        if (survey->woken_us && is_client && !BPF_CORE_READ(tcp, bytes_sent) &&
            BPF_CORE_READ(tcp, segs_in) <= 1 && BPF_CORE_READ(tcp, tcp_mstamp) >= survey->start_us)
            return !survey->is_epoll || sent_early_enough(survey, tcp) ? SOCKET_CONNECT
                                                                       : SOCKET_UNKNOWN;
        // poll and select would not have slept if there had been room.
        if (!survey->is_epoll)
            return SOCKET_SEND;

        bool has_drained = is_late_in_wait(survey, BPF_CORE_READ(tcp, delivered_mstamp));
        bool has_unsent =
            state != STATE_CLOSE && BPF_CORE_READ(tcp, write_seq) != BPF_CORE_READ(tcp, snd_nxt);

        if (has_unsent && BPF_CORE_READ(sock, sk_socket, flags) & SOCKET_HAS_NO_SPACE)
            return SOCKET_SEND;
        // An edge-triggered set asks for room all the time.
        if (!(events & EVENT_EDGE))
            return has_drained ? SOCKET_SEND : SOCKET_UNKNOWN;
        if (has_unsent || (is_client && has_drained && !unread))
            return SOCKET_UNKNOWN;
    }
    if (state == STATE_CLOSE)
        return SOCKET_UNKNOWN;
    if (is_client)
        return events & EVENT_IN ? tcp_client_wait(survey, sock, unread) : SOCKET_QUIET;
    if (unread && survey->woken_us && BPF_CORE_READ(tcp, tcp_mstamp) >= survey->start_us)
        return SOCKET_WORK;
    return last_speaker_of(tcp) == SPOKE_PEER ? SOCKET_OWING : SOCKET_WORK;
}

// UDP keeps no record of what was sent.
static __always_inline enum socket_wait udp_wait(const struct socket_survey *survey,
                                                 struct sock___net *sock, __u32 events)
{
    if (!BPF_CORE_READ(sock, __sk_common.skc_dport))
        return BPF_CORE_READ_BITFIELD_PROBED(sock, sk_userlocks) & PORT_WAS_CHOSEN ? SOCKET_WORK
                                                                                   : SOCKET_UNKNOWN;
    // Other threads add to an edge-triggered set, so the query may be much younger than the wait.
    if (!leads_to_dns(sock) || (survey->woken_us && events & EVENT_EDGE))
        return SOCKET_MAYBE_REPLY;
    // An event loop may keep its resolver's socket. The CPU is -1 until the first datagram.
    if (survey->has_one || BPF_CORE_READ(sock, __sk_common.skc_incoming_cpu) < 0 ||
        (survey->woken_us && BPF_CORE_READ(sock, sk_receive_queue.qlen)))
        return SOCKET_DNS;
    return SOCKET_MAYBE_REPLY;
}

// Nor does a unix socket, once its peer has read it. Only the listening side has a name.
static __always_inline enum socket_wait unix_wait(const struct socket_survey *survey,
                                                  struct sock___net *sock, __u32 events)
{
    struct unix_sock *self = (void *)sock;
    struct unix_sock *peer = (void *)BPF_CORE_READ(self, peer);

    if (events & EVENT_OUT) {
        // The kernel's own test for room.
        if (!survey->is_epoll ||
            BPF_CORE_READ(sock, sk_wmem_alloc.refs.counter) > BPF_CORE_READ(sock, sk_sndbuf) >> 2)
            return SOCKET_SEND;
        if (!(events & EVENT_EDGE))
            return SOCKET_UNKNOWN;
    }
    if (!BPF_CORE_READ(peer, addr))
        return BPF_CORE_READ(self, addr) ? SOCKET_WORK : SOCKET_QUIET;
    if (BPF_CORE_READ(self, addr))
        return SOCKET_UNKNOWN;
    if (!(events & EVENT_IN))
        return SOCKET_QUIET;
    if (BPF_CORE_READ(sock, sk_type) == TYPE_DATAGRAM)
        return SOCKET_UNKNOWN;

    __u32 unread = BPF_CORE_READ(sock, sk_receive_queue.qlen);

    // Room may have ended the wait, and then what the peer has yet to read is no request.
    if (survey->woken_us && events & EVENT_OUT && !unread)
        return SOCKET_MAYBE_REPLY;
    return state_of_peer((__u64)peer, unread) == PEER_BUSY ? SOCKET_REPLY : SOCKET_MAYBE_REPLY;
}

static __always_inline enum socket_wait socket_wait_of(struct socket_survey *survey,
                                                       struct file *file, __u32 events)
{
    struct sock___net *sock = sock_of(file);
    __u16 family = BPF_CORE_READ(sock, __sk_common.skc_family);
    __u16 protocol = BPF_CORE_READ(sock, sk_protocol);

    if (BPF_CORE_READ(sock, __sk_common.skc_state) == STATE_LISTEN)
        return SOCKET_WORK;
    if (family == FAMILY_UNIX && bpf_core_type_exists(struct unix_sock))
        return unix_wait(survey, sock, events);
    if (family != FAMILY_INET && family != FAMILY_INET6)
        return family == FAMILY_NETLINK ? SOCKET_QUIET : SOCKET_UNKNOWN;
    if (protocol == PROTOCOL_UDP)
        return udp_wait(survey, sock, events);
    return protocol == PROTOCOL_TCP && BPF_CORE_READ(sock, sk_type) == TYPE_STREAM
               ? tcp_wait(survey, sock, events)
               : SOCKET_UNKNOWN;
}
