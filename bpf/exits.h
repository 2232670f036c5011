// SPDX-License-Identifier: GPL-2.0-or-later
// Notes how a process ended, and for which limit the OOM killer chose it.
#pragma once

#include "bpf/base/paths.h"
#include "bpf/evidence/limit_types.h"
#include "bpf/threads.h"

#define SIGNAL_GROUP_EXIT 0x4
#define PID_LIMIT (1 << 22)
// A charge that fails leaves its group within a few batches of the limit.
#define FULL_WITHIN_PAGES 256

// NOLINTBEGIN(bugprone-reserved-identifier): CO-RE needs the kernel's own names.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct signal_struct___exits {
    int group_exit_code;
    unsigned int flags;
    struct mm_struct *oom_mm;
};

struct task_struct___exits {
    int exit_code;
    struct signal_struct___exits *signal;
};

#pragma clang attribute pop
// NOLINTEND(bugprone-reserved-identifier)

// At a thread's last switch.
static __always_inline void note_exit(struct thread_identity *identity, struct task_struct *task)
{
    struct task_struct___exits *dying = (void *)task;
    struct signal_struct___exits *signal = BPF_CORE_READ(dying, signal);

    identity->exit_status = BPF_CORE_READ(signal, flags) & SIGNAL_GROUP_EXIT
                                ? BPF_CORE_READ(signal, group_exit_code)
                                : BPF_CORE_READ(dying, exit_code);
    identity->exit_flags = EXIT_KNOWN | (BPF_CORE_READ(signal, oom_mm) ? EXIT_OOM_VICTIM : 0);
}

// Before Linux 6.9 the tracepoint gives a tid, not a task. A thread that ran or was woken to die
// has left its slot among the hints.
static __always_inline __u32 slot_of_victim(__u64 victim)
{
    if (victim >= PID_LIMIT) {
        __u32 *slot = bpf_map_lookup_elem(&slot_by_task, &victim);

        return slot ? *slot : NO_SLOT;
    }

    __u32 slot = slot_hints[(__u16)victim];
    struct thread_record *record = element(&threads, slot);
    struct task_struct *task = record ? (void *)record->task : NULL;

    return task && (__u64)BPF_CORE_READ(task, pid) == victim ? slot : NO_SLOT;
}

static __always_inline bool counter_is_full(struct page_counter___limits *counter)
{
    return (__u64)BPF_CORE_READ(counter, usage.counter) + FULL_WITHIN_PAGES >=
           BPF_CORE_READ(counter, max);
}

static __always_inline void send_oom_notice(struct thread_record *record, __u32 slot,
                                            struct cgroup *cgroup, __u64 limit_pages,
                                            bool with_swap)
{
    struct notice *notice = notice_begin(NOTICE_OOM, bpf_ktime_get_ns());

    if (!notice)
        return;
    notice->slot = slot;
    notice->generation = record->generation;
    notice->oom.limit_pages = limit_pages;
    notice->oom.is_v1 = is_on_cgroup_v1(cgroup);
    notice->oom.with_swap = with_swap;
    write_cgroup_path(cgroup, emptied(&notice->oom.cgroup));
    notice_end(notice);
}

// The victim cannot have freed its memory yet, so the nearest group that is full set the limit.
static __always_inline void note_oom_victim(__u64 victim)
{
    __u32 slot = slot_of_victim(victim);
    struct thread_record *record = element(&threads, slot);

    if (!record)
        return;

    struct task_struct *task = (void *)record->task;
    struct cgroup_subsys_state *css = CONTROLLER_OF(
        struct css_set___limits, BPF_CORE_READ(task, cgroups), memory_cgrp_id___limits);

    for (int depth = 0; css && depth < MAX_PATH_STEPS; depth++) {
        struct mem_cgroup___limits *group = (void *)css;
        struct cgroup *cgroup = BPF_CORE_READ(css, cgroup);
        struct page_counter___limits *counter = __builtin_preserve_access_index(&group->memory);
        bool with_swap = !counter_is_full(counter) && is_on_cgroup_v1(cgroup);

        if (with_swap)
            counter = __builtin_preserve_access_index(&group->memsw);
        if (counter_is_full(counter)) {
            send_oom_notice(record, slot, cgroup, BPF_CORE_READ(counter, max), with_swap);
            return;
        }
        css = BPF_CORE_READ(css, parent);
    }
}
