// SPDX-License-Identifier: GPL-2.0-or-later
// An endpoint is what a process owns and another can wait for: one end of a connection or a pipe, a
// port, a lock on a file, or the serving side of a FUSE mount. Part of the contract.
//
// A capture names the endpoints that its wait is for, and a census lists who owns each. Their ids
// only have to match. They are made from kernel addresses, so they never reach a file or the
// screen.
#pragma once

#include <linux/types.h>

// A wait for more sockets than this names only some.
#define MAX_AWAITED 6

enum endpoint_kind {
    ENDPOINT_TCP = 1,
    ENDPOINT_PORT,
    ENDPOINT_UNIX,
    ENDPOINT_PIPE_READER,
    ENDPOINT_PIPE_WRITER,
    ENDPOINT_LOCK,         // any on one file that somebody waits for
    ENDPOINT_LOCK_AGAINST, // the one that is in the way of a certain waiter
    ENDPOINT_FUSE,
};

// For a unix socket, the ports only say whether it has a name and a peer.
struct socket_ends {
    __u16 family;
    __u16 local_port;
    __u16 peer_port; // 0 if it is not connected
    __u8 peer_address[16];
};

struct awaited_endpoint {
    __u64 id;
    __u64 second_id;           // to try if nobody owns the first; may be 0
    __u64 asked_ns;            // when the request was sent; 0 if unknown
    struct socket_ends socket; // its family is 0 for any other file
    __u8 socket_wait;          // enum socket_wait
    __u8 has_answered;
    __u8 is_ambiguous; // an address that several network namespaces may have
};

struct awaited_list {
    __u32 count;
    struct awaited_endpoint items[MAX_AWAITED];
};

// What the census writes for each endpoint.
struct endpoint_owner {
    __u64 id;
    __u64 process_key;
    __u32 took_lock;  // the others have only inherited the descriptor
    __u32 has_unread; // a TCP connection
};
