// SPDX-License-Identifier: GPL-2.0-or-later
// What the kernel side finds out about the sockets that a thread waits on. Part of the contract.
#pragma once

#include <linux/types.h>

struct socket_evidence {
    __u8 count;
};
