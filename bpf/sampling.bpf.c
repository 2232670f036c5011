// SPDX-License-Identifier: GPL-2.0-or-later
// Drops the samples of threads that are not watched, before the kernel copies their stacks.
//
// It is an object of its own so that it is loaded only while sampling is on.

#include "bpf/contract/sampling.h"
#include "bpf/base/kernel.h"
#include "bpf/contract/shared.h"

char LICENSE[] SEC("license") = "GPL";

const volatile struct sample_scope scope;

// User space replaces both with the main object's maps.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
} threads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
} slot_by_task SEC(".maps");

static __always_inline bool is_in_chosen_cgroup(void)
{
    for (int level = 0; level < CGROUP_MAX_DEPTH; level++) {
        __u64 id = bpf_get_current_ancestor_cgroup_id(level);

        if (!id || id == scope.cgroup_id)
            return id != 0;
    }
    return false;
}

SEC("perf_event")
int keep_sample(void *context __attribute__((unused)))
{
    __u64 task = bpf_get_current_task();
    const __u32 *slot = bpf_map_lookup_elem(&slot_by_task, &task);
    const struct thread_record *record = slot ? bpf_map_lookup_elem(&threads, slot) : NULL;

    return record && record->watched && (!scope.pid || scope.pid == record->identity.pid) &&
           (!scope.tid || scope.tid == record->identity.tid) &&
           (!scope.cgroup_id || is_in_chosen_cgroup());
}
