// SPDX-License-Identifier: GPL-2.0-or-later
// Marks where a command's own counts begin: at the rename within its exec, as perf's do.
#pragma once

#include "bpf/bperf.h"
#include "bpf/threads.h"

#define LAUNCH_ATTEMPTS 3

// What a read would charge to the current thread. It changes nothing, so it may be preempted.
__noinline int bperf_peek(struct cpu_record *cpu, __u32 slot, struct checkpoint_notice *out)
{
    struct bperf_counter *thread = element(&counters, slot);

    if (!cpu || !thread || !out)
        return 0;
    for (__u32 i = 0; i < event_count; i++) {
        struct bperf_reading reading;

        out->counts[i] = thread[i].now;
        if (cpu->state.watching && cpu->valid_baselines & 1 << i &&
            read_event(cpu, i, 0, &reading) && reading.value >= cpu->baselines[i].value)
            out->counts[i].value += reading.value - cpu->baselines[i].value;
    }
    return 0;
}

static __always_inline void note_launch(struct thread_record *record, __u32 slot)
{
    if (!awaits_launch || !(record->marks & MARK_COMMAND))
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
        bperf_peek(this_cpu(), slot, &notice->checkpoint);
        if (READ_ONCE(record->sequence) == sequence)
            break;
    }
    notice_end(notice);
}
