// SPDX-License-Identifier: GPL-2.0-or-later
// Drops the samples of threads that are not watched, before the kernel copies their stacks, and
// sends the Python frames of the others.
//
// It is an object of its own so that it is loaded only while sampling is on.

#include "bpf/contract/sampling.h"
#include "bpf/base/kernel.h"
#include "bpf/contract/shared.h"
#include "bpf/evidence/python.h"

char LICENSE[] SEC("license") = "GPL";

const volatile struct sample_scope scope;
const volatile bool has_loop;

// User space replaces these three, and `pythons`, with the main object's maps.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
} threads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
} slot_by_task SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
} bounce_buffers SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct python_sample));
    __uint(max_entries, 1);
} scratch SEC(".maps");

// Of its own, since a sample can come in an NMI.
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1);
} python_ring SEC(".maps");

static __always_inline void send_python_frames(const struct thread_record *record, __u32 slot)
{
    struct python_process *process = python_process_of(record->identity.pid);

    if (!has_loop || !process)
        return;

    __u32 only = 0;
    struct bounce_key key = {32, bpf_get_smp_processor_id() * BOUNCES_PER_CPU + BOUNCE_FOR_SAMPLES};
    struct python_sample *sample = bpf_map_lookup_elem(&scratch, &only);
    struct python_cursor *cursor = bpf_map_lookup_elem(&bounce_buffers, &key);
    if (!sample || !cursor)
        return;

    struct python_walk walk = {bpf_get_current_task_btf(), process, cursor, &sample->stack};
    sample->time_ns = bpf_ktime_get_ns();
    sample->tid = record->identity.tid;
    if (python_walk(&walk, PYTHON_COPY, slot))
        bpf_ringbuf_output(&python_ring, sample,
                           __builtin_offsetof(struct python_sample, stack) +
                               python_stack_bytes(&sample->stack),
                           BPF_RB_NO_WAKEUP);
}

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

    if (!record || !record->watched || (scope.pid && scope.pid != record->identity.pid) ||
        (scope.tid && scope.tid != record->identity.tid) ||
        (scope.cgroup_id && !is_in_chosen_cgroup()))
        return false;
    send_python_frames(record, *slot);
    return true;
}
