// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the cgroup whose limit on a block device is holding back a thread's requests.
#pragma once

#include "bpf/base/paths.h"
#include "bpf/evidence/limit_types.h"

#define MAX_LIMITED_DEVICES 32
#define MAX_IO_GROUP_DEPTH 8
#define MAX_IO_POLICIES 6
#define LONGEST_JIFFY_NS 10000000

static __always_inline bool kernel_has_io_limits(void)
{
    return bpf_core_field_exists(struct throtl_grp___limits, disptime);
}

static __always_inline void read_rates(struct io_rates *rates, struct throtl_grp___limits *group,
                                       const int direction)
{
    void *queue = __builtin_preserve_access_index(&group->service_queue.queued[direction]);
    // Until Linux 6.10 each direction had a low limit before its maximum. BTF shows one flat array.
    int maximum =
        bpf_core_field_size(group->bps) > sizeof(group->bps) ? 2 * direction + 1 : direction;
    void *bps = (void *)group + bpf_core_field_offset(struct throtl_grp___limits, bps);
    void *iops = (void *)group + bpf_core_field_offset(struct throtl_grp___limits, iops);

    bpf_probe_read_kernel(&rates->bps, sizeof(rates->bps), bps + maximum * sizeof(rates->bps));
    bpf_probe_read_kernel(&rates->iops, sizeof(rates->iops), iops + maximum * sizeof(rates->iops));
    rates->used_bytes = BPF_CORE_READ(group, bytes_disp[direction]);
    rates->used_ios = BPF_CORE_READ(group, io_disp[direction]);
    rates->is_held = kernel_word_at((__u64)queue) != (__u64)queue;
}

// For one cgroup on one device. Once a wait has ended its requests have left the queue, and only
// the time of the last release shows that they were held. That counts up to `recent_jiffies` ago.
__noinline int describe_throttle(__u32 entry, __u64 address, __u64 recent_jiffies)
{
    struct capture *capture = capture_at(entry);
    struct blkcg_gq___limits *pair = (void *)address;
    struct throtl_grp___limits *group = NULL;

    if (!capture || !kernel_has_io_limits())
        return false;

    struct io_limit *limit = &capture->limits.io;
    void *device_state = BPF_CORE_READ(pair, q, td);

    // Policies are numbered as they register. The throttle's data points at the device's.
    for (int i = 0; device_state && !group && i < MAX_IO_POLICIES; i++) {
        group = (void *)kernel_word_at(
            address + bpf_core_field_offset(struct blkcg_gq___limits, pd) + i * sizeof(void *));
        if (group && BPF_CORE_READ(group, td) != device_state)
            group = NULL;
    }
    if (!group)
        return false;
    read_rates(&limit->rates[IO_READ], group, IO_READ);
    read_rates(&limit->rates[IO_WRITE], group, IO_WRITE);

    bool was_held = bpf_jiffies64() - BPF_CORE_READ(group, disptime) < recent_jiffies;
    bool is_met = false;

    for (int i = 0; i < IO_DIRECTIONS; i++) {
        struct io_rates *rates = &limit->rates[i];

        rates->is_held = (rates->is_held || was_held) && (~rates->bps || ~rates->iops);
        is_met |= rates->is_held;
    }
    return is_met;
}

__noinline int find_throttle_above(__u32 entry, __u64 address, __u64 recent_jiffies)
{
    struct capture *capture = capture_at(entry);
    struct blkcg_gq___limits *pair = (void *)address;

    if (!capture || !kernel_has_io_limits())
        return false;
    for (int depth = 0; pair && depth < MAX_IO_GROUP_DEPTH; depth++) {
        if (describe_throttle(entry, (__u64)pair, recent_jiffies)) {
            struct cgroup *cgroup = BPF_CORE_READ(pair, blkcg, css.cgroup);

            capture->limits.io.kind = LIMIT_IO;
            capture->limits.io.is_v1 = is_on_cgroup_v1(cgroup);
            cgroup_path_of((__u64)cgroup, PATH_IN(capture, limits.io.cgroup));
            return true;
        }
        pair = BPF_CORE_READ(pair, parent);
    }
    return false;
}

// `mount` is the struct vfsmount that it waits on, or 0. `ended_ns` is 0 for a wait that goes on.
__noinline int describe_io_limit(__u32 entry, __u64 css_set, __u64 mount, __u64 ended_ns)
{
    if (!kernel_has_io_limits())
        return 0;

    struct blkcg___limits *group =
        CONTROLLER_OF(struct css_set___limits, css_set, io_cgrp_id___limits);
    struct hlist_node___limits *node = BPF_CORE_READ(group, blkg_list.first);
    struct request_queue___limits *device =
        BPF_CORE_READ((struct vfsmount___limits *)mount, mnt_sb, s_bdev, bd_disk, queue);
    __u64 recent_jiffies = ended_ns ? ended_ns / LONGEST_JIFFY_NS + 1 : 0;

    // A device that only passes requests on may meet the limit of any other.
    if (!BPF_CORE_READ(device, mq_ops))
        device = NULL;
    for (int i = 0; node && i < MAX_LIMITED_DEVICES; i++) {
        struct blkcg_gq___limits *pair =
            (void *)node - bpf_core_field_offset(struct blkcg_gq___limits, blkcg_node);

        if ((!device || BPF_CORE_READ(pair, q) == device) &&
            find_throttle_above(entry, (__u64)pair, recent_jiffies))
            break;
        node = BPF_CORE_READ(node, next);
    }
    return 0;
}
