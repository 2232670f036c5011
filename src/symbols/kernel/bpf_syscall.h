// SPDX-License-Identifier: GPL-2.0-or-later
// The bpf system call, for the little that this directory asks of it. Any thread may call it.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline int call_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
    return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}
