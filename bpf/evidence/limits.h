// SPDX-License-Identifier: GPL-2.0-or-later
// Describes the file, the mount and the cgroup limits behind a wait.
#pragma once

#include "bpf/evidence/awaited.h"
#include "bpf/evidence/io_limits.h"
#include "bpf/evidence/waited_files.h"

#define MAX_MEMORY_GROUP_DEPTH 16
// No limit is stored as the most pages that a long can count the bytes of.
#define UNLIMITED_PAGES (1ULL << 46)

// Keeps this group's limit if it has less room than the one before, and then returns true.
__noinline int note_memory_limit(__u32 entry, __u64 address)
{
    struct capture *capture = capture_at(entry);
    struct mem_cgroup___limits *group = (void *)address;

    if (!capture || !bpf_core_field_exists(group->memory))
        return false;

    struct memory_limit *limit = &capture->limits.memory;
    __u64 used = BPF_CORE_READ(group, memory.usage.counter);
    __u64 max = BPF_CORE_READ(group, memory.max);
    __u64 high =
        bpf_core_field_exists(group->memory.high) ? BPF_CORE_READ(group, memory.high) : max;
    __u64 pages = high < max ? high : max;

    if (pages >= UNLIMITED_PAGES ||
        (limit->kind && (__s64)(pages - used) >= (__s64)(limit->pages - limit->used_pages)))
        return false;
    limit->kind = high < max ? LIMIT_MEMORY_HIGH : LIMIT_MEMORY_MAX;
    limit->pages = pages;
    limit->used_pages = used;
    return true;
}

__noinline int describe_memory_limit(__u32 entry, __u64 css_set)
{
    struct cgroup_subsys_state *group =
        CONTROLLER_OF(struct css_set___limits, css_set, memory_cgrp_id___limits);
    struct cgroup *tightest = NULL;

    for (int depth = 0; group && depth < MAX_MEMORY_GROUP_DEPTH; depth++) {
        if (note_memory_limit(entry, (__u64)group))
            tightest = BPF_CORE_READ(group, cgroup);
        group = BPF_CORE_READ(group, parent);
    }

    struct capture *capture = capture_at(entry);
    if (!capture || !tightest)
        return 0;
    capture->limits.memory.is_v1 = is_on_cgroup_v1(tightest);
    cgroup_path_of((__u64)tightest, PATH_IN(capture, limits.memory.cgroup));
    return 0;
}

__noinline int describe_cpu_limit(__u32 entry, __u64 cgroup)
{
    struct capture *capture = capture_at(entry);
    struct task_group___limits *group =
        CONTROLLER_OF(struct cgroup___limits, cgroup, cpu_cgrp_id___limits);

    if (!capture || !group || !bpf_core_field_exists(group->cfs_bandwidth.quota))
        return 0;

    struct cpu_limit *limit = &capture->limits.cpu;
    limit->kind = LIMIT_CPU;
    limit->is_v1 = is_on_cgroup_v1((void *)cgroup);
    limit->quota_ns = BPF_CORE_READ(group, cfs_bandwidth.quota);
    limit->period_ns = BPF_CORE_READ(group, cfs_bandwidth.period);
    return 0;
}

// Runs for each captured wait, after describe_operand() if it began asleep. `throttled_by` is the
// address of the cgroup whose CPU limit it met, or 0.
static __always_inline void describe_limits(struct capture *capture, struct user_memory memory,
                                            __u64 throttled_by)
{
    struct limit_evidence *limits = &capture->limits;
    const struct wait_span *span = &capture->wait.span;
    struct task_struct *task = memory.task;
    __u64 mount = 0;

    limits->file.source = FILE_UNKNOWN;
    limits->memory.kind = limits->io.kind = limits->cpu.kind = LIMIT_NONE;
    if (throttled_by)
        describe_cpu_limit(entry_of(capture), throttled_by);
    if (!(capture->wait.booking & BOOKED_AFTER_SLEEP))
        return;
    if (FIELD(task, mm) && !(FIELD(task, flags) & (PF_KTHREAD | PF_IO_WORKER)))
        mount = describe_waited_file(capture, memory);
    if (mount)
        await_daemon(entry_of(capture), mount);
    if (capture->letter != 'D')
        return;

    __u64 css_set = (__u64)BPF_CORE_READ(task, cgroups);

    describe_memory_limit(entry_of(capture), css_set);
    if (capture->flags & CAPTURE_IN_IOWAIT)
        describe_io_limit(entry_of(capture), css_set, mount,
                          capture->type == CAPTURE_ENDED_WAIT ? span->end_ns - span->start_ns : 0);
}
