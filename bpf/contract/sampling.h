// SPDX-License-Identifier: GPL-2.0-or-later
// Which of the watched threads are sampled. Its parts intersect, and all zeros is all of them.
#pragma once

#include <linux/types.h>

struct sample_scope {
    __u64 cgroup_id; // with all below it
    __s32 pid;
    __s32 tid;
};
