// SPDX-License-Identifier: GPL-2.0-or-later
// Marks where a command's own counts begin: at the rename within its exec, as perf's do.
#pragma once

#include "bpf/bperf.h"
#include "bpf/threads.h"

#define LAUNCH_ATTEMPTS 3

// What a read would charge to the current thread. It changes nothing, so it may be preempted.
__noinline __u64 bperf_peek(__u32 event)
{
    struct cpu_record *cpu = this_cpu();
    struct bperf_reading reading;

    // Not event_count: where that is 0, the verifier of Linux 6.1 learns no bound from it.
    if (!cpu || event >= BPERF_MAX_EVENTS || !cpu->state.watching ||
        !(cpu->valid_baselines & 1 << event) || !read_event(cpu, event, 0, &reading) ||
        reading.value < cpu->baselines[event].value)
        return 0;
    return reading.value - cpu->baselines[event].value;
}

static __always_inline void note_launch(struct thread_record *record, __u32 slot)
{
    struct bperf_counter *thread = element(&counters, slot);

    if (!awaits_launch || !thread || !(record->marks & MARK_COMMAND))
        return;
    awaits_launch = false;

    struct notice *notice = notice_begin(NOTICE_LAUNCH, 0);
    if (!notice)
        return;
    notice->slot = slot;
    notice->generation = record->generation;
    for (int attempt = 0; attempt < LAUNCH_ATTEMPTS; attempt++) {
        __u32 sequence = READ_ONCE(record->sequence);

        notice->time_ns = bpf_ktime_get_ns();
        notice->cgroup_id = record->state.cgroup_id;
        notice->checkpoint.state = record->state;
        for (__u32 i = 0; i < event_count; i++) {
            notice->checkpoint.counts[i] = thread[i].now;
            notice->checkpoint.counts[i].value += bperf_peek(i);
        }
        if (READ_ONCE(record->sequence) == sequence)
            break;
    }
    notice_end(notice);
}
