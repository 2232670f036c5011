// SPDX-License-Identifier: GPL-2.0-or-later
// Names cgroups for user space, and tests them against the filter.
#pragma once

#include "bpf/base/maps.h"

// These two take a plain address and are global, so their loops are verified once.

// The name travels with the id, so even a group that lives for a millisecond gets its path.
__noinline int cgroup_announce(__u64 address)
{
    struct cgroup *cgroup = (void *)address;
    __u8 present = 1;

    for (int depth = 0; cgroup && depth < CGROUP_MAX_DEPTH; depth++) {
        struct cgroup *parent = BPF_CORE_READ(cgroup, self.parent, cgroup);
        __u64 id = BPF_CORE_READ(cgroup, kn, id);

        if (bpf_map_lookup_elem(&named_cgroups, &id))
            break;

        struct notice *notice = notice_begin(NOTICE_CGROUP, 0);
        if (!notice)
            break;
        notice->cgroup_id = id;
        notice->cgroup.parent_id = BPF_CORE_READ(parent, kn, id);
        bpf_probe_read_kernel_str(notice->cgroup.name, sizeof(notice->cgroup.name),
                                  BPF_CORE_READ(cgroup, kn, name));
        // It may be a chosen group made anew, which user space must then choose again.
        if (control.by_cgroup)
            bpf_ringbuf_submit(notice, BPF_RB_FORCE_WAKEUP);
        else
            notice_end(notice);
        // A failure loses nothing: the group is only announced again.
        (void)bpf_map_update_elem(&named_cgroups, &id, &present, BPF_NOEXIST);
        cgroup = parent;
    }
    return 0;
}

__noinline int cgroup_is_chosen(__u64 address)
{
    struct cgroup *cgroup = (void *)address;

    for (int depth = 0; cgroup && depth < CGROUP_MAX_DEPTH; depth++) {
        __u64 id = BPF_CORE_READ(cgroup, kn, id);

        if (bpf_map_lookup_elem(&chosen_cgroups, &id))
            return true;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return false;
}
