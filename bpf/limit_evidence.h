// SPDX-License-Identifier: GPL-2.0-or-later
// What the kernel side finds out about the file, the mount and the cgroup limits that a thread
// waits on. Part of the contract.
#pragma once

#include <linux/types.h>

struct limit_evidence {
    __u8 count;
};
