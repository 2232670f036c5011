// SPDX-License-Identifier: GPL-2.0-or-later
// What the kernel side finds out about the sockets that a thread waits on. Part of the contract.
#pragma once

#include <linux/types.h>

// No more than these are looked at in one poll, select or epoll.
#define MAX_POLLED_DESCRIPTORS 64

// What one descriptor is waited on for. A later one says more about the whole wait.
enum socket_wait {
    SOCKET_QUIET,       // nothing that shows: a pipe, an eventfd, a pooled connection
    SOCKET_WORK,        // a listener, or an accepted socket that owes nothing
    SOCKET_UNKNOWN,     // also stands for those that were not looked at
    SOCKET_OWING,       // accepted, and has received since it last sent
    SOCKET_MAYBE_REPLY, // or it is a subscription
    SOCKET_REPLY,
    SOCKET_SEND,
    SOCKET_CONNECT,
    SOCKET_DNS,
};

// From SOCKET_MAYBE_REPLY on, the capture's call describes the socket that says most.
struct socket_evidence {
    __u16 waits;      // a bit for each enum socket_wait that was found
    __u8 has_several; // descriptors
};
