// SPDX-License-Identifier: GPL-2.0-or-later
// Charges a CPU's counters, which are opened once, to the thread that was on it.
#pragma once

#include "bpf/base/maps.h"

// Two neighbours in the kernel's struct perf_event.
struct event_words {
    __s32 state;
    __u64 count;
};

// 0 if this kernel lays them out otherwise.
static __always_inline __u64 event_words_of(struct perf_event *event)
{
    __u32 start = bpf_core_field_offset(event->state);

    return event && bpf_core_field_offset(event->count) - start ==
                        __builtin_offsetof(struct event_words, count)
               ? (__u64)event + start
               : 0;
}

// A software event has no register and never takes turns, so it needs none of the helper's work.
static __always_inline bool read_event_words(__u64 address, __u64 now, struct bperf_reading *out)
{
    struct event_words words;

    bpf_probe_read_kernel(&words, sizeof(words), (void *)address);
    *out = (struct bperf_reading){words.count, now, now};
    return words.state == PERF_EVENT_STATE_ACTIVE;
}

static __always_inline bool read_io(struct task_struct *task, __u32 event, __u64 now,
                                    struct bperf_reading *out)
{
    if (!bpf_core_field_exists(task->ioac.read_bytes))
        return false;
    *out = (struct bperf_reading){event == read_bytes_event ? FIELD(task, ioac.read_bytes)
                                                            : FIELD(task, ioac.write_bytes),
                                  now, now};
    return true;
}

// A task's account is its own, so the baseline is that of the task which gets the CPU.
static __always_inline void take_io_baseline(struct cpu_record *cpu, struct task_struct *task,
                                             __u32 event, __u64 now)
{
    if (event < BPERF_MAX_EVENTS && read_io(task, event, now, &cpu->baselines[event]))
        cpu->valid_baselines |= 1 << event;
}

static __always_inline bool read_event(struct cpu_record *cpu, __u32 event, __u64 now,
                                       struct bperf_reading *out)
{
    __u32 index = bpf_get_smp_processor_id() * event_count + event;

    if (event == read_bytes_event || event == write_bytes_event)
        return read_io(current_task(), event, now, out);
    if (cpu->event_addresses[event])
        return read_event_words(cpu->event_addresses[event], now, out);
    if (has_read_value)
        return !bpf_perf_event_read_value(&perf_events, index, (void *)out, sizeof(*out));
    out->value = bpf_perf_event_read(&perf_events, index);
    out->enabled_ns = out->running_ns = now;
    return ((__s64)out->value >= 0 || (__s64)out->value < -4095) &&
           cpu->opened_at_step == cpu->hotplug_steps;
}

// What one event counted since its baseline, which it then replaces.
static __always_inline struct bperf_count take_count(struct cpu_record *cpu, __u32 event, __u64 now)
{
    struct bperf_count count = {.uncounted_ns = now - cpu->state.since_ns};
    struct bperf_reading *baseline = &cpu->baselines[event];
    struct bperf_reading reading;
    __u16 bit = 1 << event;

    // A failed read gives zeros, which must not become the baseline.
    if (RARELY(!read_event(cpu, event, now, &reading))) {
        cpu->valid_baselines &= ~bit;
        return count;
    }
    if (USUALLY(cpu->valid_baselines & bit)) {
        __s64 enabled_ns = (__s64)(reading.enabled_ns - baseline->enabled_ns);
        __s64 running_ns = (__s64)(reading.running_ns - baseline->running_ns);

        // An event on a CPU that has been offline still reads, but its clock stands.
        if (enabled_ns > 0 && running_ns > 0 && reading.value >= baseline->value) {
            count.value = reading.value - baseline->value;
            count.uncounted_ns = enabled_ns > running_ns ? enabled_ns - running_ns : 0;
        }
    }
    *baseline = reading;
    cpu->valid_baselines |= bit;
    return count;
}

// Charges the CPU and the thread in `slot` if the CPU was watching; else only takes the baselines.
// Global, so that its loop is verified once.
__noinline int bperf_charge(__u32 slot, __u64 now)
{
    struct cpu_record *cpu = this_cpu();
    struct bperf_counter *thread = element(&counters, slot);

    if (!cpu || !thread)
        return 0;
    for (__u32 i = 0; i < event_count; i++) {
        struct bperf_count count = take_count(cpu, i, now);

        if (!cpu->state.watching)
            continue;
        thread[i].now.value += count.value;
        thread[i].now.uncounted_ns += count.uncounted_ns;
        cpu->counters[i].now.value += count.value;
        cpu->counters[i].now.uncounted_ns += count.uncounted_ns;
    }
    return 0;
}

static __always_inline void cpu_begin(struct cpu_record *cpu, union stamp stamp, __u64 now)
{
    change_begin(&cpu->sequence);
    if (USUALLY(cpu->cuts == stamp.cuts))
        return;
    cpu->cuts = stamp.cuts;
    cpu->saved = cpu->state;
    for (__u32 i = 0; i < event_count; i++)
        cpu->counters[i].saved = cpu->counters[i].now;
    if (!cpu->spared || !cpu->state.watching)
        return;
    // This stretch has been reported as not counted, so its counts must not turn up later.
    cpu->state.watching = false;
    cpu->state.run_ns += now - cpu->state.since_ns;
    for (__u32 i = 0; i < event_count; i++)
        cpu->counters[i].now.uncounted_ns += now - cpu->state.since_ns;
}

// The counters are read once for each stretch that touches a watched thread, and not otherwise.
static __always_inline void cpu_end(struct cpu_record *cpu, __u32 slot, struct task_struct *task,
                                    bool watched, __u64 now)
{
    if (cpu->state.busy)
        cpu->state.busy_ns += now - cpu->state.since_ns;
    if (cpu->state.watching)
        cpu->state.run_ns += now - cpu->state.since_ns;
    else if (watched && event_count)
        bperf_charge(slot, now);
    if (watched) {
        take_io_baseline(cpu, task, read_bytes_event, now);
        take_io_baseline(cpu, task, write_bytes_event, now);
    }
    cpu->state.since_ns = now;
    cpu->state.busy = FIELD(task, pid) != 0;
    cpu->state.watching = watched;
    cpu->current_task = (__u64)task;
    cpu->current_slot = slot;
    change_end(&cpu->sequence);
}
