// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the cgroup whose CPU limit keeps a runnable task off the CPU. Each returns the address of
// its struct cgroup, or 0.
#pragma once

#include "bpf/base/cgroups.h"

#define MAX_GROUP_DEPTH 16

static __always_inline bool kernel_has_cpu_limits(void)
{
    return bpf_core_field_exists(struct cfs_rq, throttle_count);
}

static __always_inline bool kernel_dates_throttling(void)
{
    return bpf_core_field_exists(struct cfs_rq, throttled_clock_pelt) ||
           bpf_core_field_exists(struct cfs_rq___old, throttled_clock_task);
}

// When the queue was last throttled. Linux 5.19 renamed this field and the next.
static __always_inline __u64 throttled_since_pelt(struct cfs_rq *queue)
{
    if (bpf_core_field_exists(queue->throttled_clock_pelt))
        return BPF_CORE_READ(queue, throttled_clock_pelt);
    return kernel_dates_throttling()
               ? BPF_CORE_READ((struct cfs_rq___old *)queue, throttled_clock_task)
               : 0;
}

// The CPU's PELT clock. A queue's own copy stands while it is throttled.
static __always_inline __u64 now_pelt(struct cfs_rq *queue)
{
    return BPF_CORE_READ(queue, avg.last_update_time) +
           (bpf_core_field_exists(queue->throttled_clock_pelt_time)
                ? BPF_CORE_READ(queue, throttled_clock_pelt_time)
                : BPF_CORE_READ((struct cfs_rq___old *)queue, throttled_clock_task_time));
}

// For a task that leaves its CPU because its group has just been throttled. The PELT clock runs
// slow on a CPU that is small or below its top frequency, so ours is kept beside it.
static __always_inline void note_throttling(struct cpu_record *cpu, struct task_struct *task,
                                            __u64 now)
{
    if (!kernel_dates_throttling())
        return;

    __u64 pelt = throttled_since_pelt(FIELD(task, se.cfs_rq));
    cpu->throttlings[pelt % RECENT_THROTTLINGS] = (struct throttling){pelt, now};
}

// The innermost group that is throttled now; or, given when a throttling began, the outermost group
// with a limit that it covered.
__noinline __u64 find_limiting_group(__u64 task_address, __u64 began_pelt)
{
    struct sched_entity *entity =
        (void *)task_address + bpf_core_field_offset(struct task_struct, se);
    __u64 group = 0;

    if (!kernel_has_cpu_limits())
        return 0;
    for (int depth = 0; entity && depth < MAX_GROUP_DEPTH; depth++) {
        struct cfs_rq *queue = BPF_CORE_READ(entity, cfs_rq);

        if (began_pelt ? BPF_CORE_READ(queue, runtime_enabled) &&
                             throttled_since_pelt(queue) - began_pelt + 1000000 < 2000000
                       : BPF_CORE_READ_BITFIELD_PROBED(queue, throttled)) {
            group = (__u64)BPF_CORE_READ(queue, tg);
            if (!began_pelt)
                break;
        }
        entity = BPF_CORE_READ(entity, parent);
    }
    return group;
}

static __always_inline __u64 cgroup_of_group(__u64 address)
{
    struct task_group *group = (void *)address;

    return address ? (__u64)BPF_CORE_READ(group, css.cgroup) : 0;
}

static __always_inline __u64 throttling_group(struct task_struct *task)
{
    if (USUALLY(!kernel_has_cpu_limits() ||
                !(bpf_core_field_exists(task->throttled) ? FIELD(task, throttled)
                                                         : FIELD(task, se.cfs_rq, throttle_count))))
        return 0;
    return cgroup_of_group(find_limiting_group(address_of(task), 0));
}

// How much of a wait's queued time was throttled, given the latest throttling. The kernel remembers
// no other, so for a thread that has missed its turn in earlier periods, those are taken to be
// alike.
static __always_inline __u64 throttled_part_ns(const struct wait_span *span, __u64 from_ns,
                                               __u64 length_ns, __u64 period_ns)
{
    __u64 to_ns = from_ns + length_ns < span->end_ns ? from_ns + length_ns : span->end_ns;

    if (span->woken_ns >= from_ns)
        return to_ns > span->woken_ns ? to_ns - span->woken_ns : 0;

    __u64 earlier_ns = from_ns - span->woken_ns;
    __u64 overhang_ns = earlier_ns % period_ns + length_ns;

    return to_ns - from_ns + earlier_ns / period_ns * length_ns +
           (overhang_ns > period_ns ? overhang_ns - period_ns : 0);
}

// Before throttling moved to the task, it also caught tasks that were queued or asleep, without an
// event of theirs. For one that has just got the CPU: the group that did so for most of its time in
// the queue. A throttling lasts to the end of the limit's period.
static __always_inline __u64 recently_throttling_group(struct cpu_record *cpu,
                                                       struct task_struct *task,
                                                       const struct wait_span *span)
{
    if (bpf_core_field_exists(task->throttled) || !kernel_dates_throttling())
        return 0;

    struct cfs_rq *queue = FIELD(task, se.cfs_rq);
    __u64 began_pelt = throttled_since_pelt(queue);
    const struct throttling *seen = &cpu->throttlings[began_pelt % RECENT_THROTTLINGS];
    // If it stopped no watched thread, only the PELT clock dates it.
    __u64 age_ns =
        seen->pelt == began_pelt ? span->end_ns - seen->ns : now_pelt(queue) - began_pelt;

    if (!began_pelt || age_ns > span->end_ns)
        return 0;

    __u64 address = find_limiting_group(address_of(task), began_pelt);
    struct task_group *group = (void *)address;
    __u64 period_ns = BPF_CORE_READ(group, cfs_bandwidth.period);
    __u64 refill_ns = BPF_CORE_READ(group, cfs_bandwidth.period_timer._softexpires);
    __u64 from_ns = span->end_ns - age_ns;

    if (!period_ns || refill_ns <= from_ns)
        return 0;

    __u64 length_ns = (refill_ns - from_ns) % period_ns;

    return 2 * throttled_part_ns(span, from_ns, length_ns, period_ns) >
                   span->end_ns - span->woken_ns
               ? cgroup_of_group(address)
               : 0;
}
