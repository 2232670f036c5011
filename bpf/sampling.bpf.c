// SPDX-License-Identifier: GPL-2.0-or-later
// Drops the samples of threads that are not watched, before the kernel copies their stacks, and
// sends what perf's copy lacks for the others.
//
// It is an object of its own so that it is loaded only while sampling is on.

#include "bpf/contract/sampling.h"
#include "bpf/base/kernel.h"
#include "bpf/evidence/far_stack.h"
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
    __uint(value_size, sizeof(struct sample_supplement));
    __uint(max_entries, 1);
} scratch SEC(".maps");

// Of its own, since a sample can come in an NMI.
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1);
} supplement_ring SEC(".maps");

// Returns its size.
static __always_inline __u64 copy_sequel(struct sample_supplement *out, struct task_struct *task,
                                         void *bounce, __s32 pid, __u32 slot)
{
    struct python_walk python = {task, python_process_of(pid), bounce, &out->sequel.python};
    struct far_walk far = {task, bounce, &out->sequel.far};

    if (python.process) {
        out->flags |= python_walk(&python, PYTHON_COPY, slot) ? CAPTURE_HAS_PYTHON : 0;
        return python_stack_bytes(python.out);
    }
    if (!far_walk(&far, true, out->registers))
        return 0;
    out->flags |= CAPTURE_HAS_FAR;
    return far_stack_bytes(far.out);
}

static __always_inline void send_supplement(const struct thread_record *record, __u32 slot)
{
    __u32 only = 0;
    struct bounce_key key = {32, bpf_get_smp_processor_id() * BOUNCES_PER_CPU + BOUNCE_FOR_SAMPLES};
    struct sample_supplement *out = bpf_map_lookup_elem(&scratch, &only);
    void *bounce = bpf_map_lookup_elem(&bounce_buffers, &key);
    struct task_struct *task = bpf_get_current_task_btf();

    if (!out || !bounce || record->identity.kernel ||
        bpf_probe_read_kernel(out->registers, USER_REGISTER_COUNT * sizeof(__u64),
                              (void *)bpf_task_pt_regs(task)) ||
        is_32_bit(out->registers))
        return;
    out->time_ns = bpf_ktime_get_ns();
    out->tid = record->identity.tid;
    out->flags = 0;
    if (HAS_RED_ZONE &&
        !bpf_probe_read_user(bounce, RED_ZONE_BYTES,
                             (void *)out->registers[REGISTER_SP] - RED_ZONE_BYTES)) {
        bpf_probe_read_kernel(out->red_zone, RED_ZONE_BYTES, bounce);
        out->flags = CAPTURE_HAS_RED_ZONE;
    }

    __u64 bytes = has_loop ? copy_sequel(out, task, bounce, record->identity.pid, slot) : 0;
    if (out->flags)
        bpf_ringbuf_output(&supplement_ring, out,
                           __builtin_offsetof(struct sample_supplement, sequel) + bytes,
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
    send_supplement(record, *slot);
    return true;
}
