// SPDX-License-Identifier: GPL-2.0-or-later
// Reads the mapped records while the kernel goes on writing them.

#include <sched.h>
#include <string.h>

#include "collect/internal.h"

// A writer runs with interrupts off, so only a stolen virtual CPU keeps a count odd for long.
static uint32_t sequence_begin(const __u32 *sequence)
{
    for (unsigned tries = 1;; tries++) {
        uint32_t value = __atomic_load_n(sequence, __ATOMIC_ACQUIRE);

        if (value % 2 == 0)
            return value;
        if (tries % 1024 == 0)
            sched_yield();
    }
}

static bool sequence_moved(const __u32 *sequence, uint32_t began)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return __atomic_load_n(sequence, __ATOMIC_RELAXED) != began;
}

static struct bperf_counter *counters_of(const struct collector *collector, uint32_t slot)
{
    return (void *)((char *)collector->counters.memory + slot * counters_bytes(collector));
}

static void copy_counts(const struct collector *collector, const struct bperf_counter *counters,
                        bool saved, struct bperf_count *out)
{
    for (size_t i = 0; i < collector->events.count; i++)
        out[i] = saved ? counters[i].saved : counters[i].now;
}

// The part of a stretch on a CPU that the trigger left unread at the cut.
static uint64_t unread_at_cut_ns(const struct collector *collector, uint64_t since_ns)
{
    return since_ns < collector->triggered_ns ? collector->control->cut_ns - since_ns : 0;
}

struct thread_record *collector_record(const struct collector *collector, uint32_t slot)
{
    return (struct thread_record *)collector->threads.memory + slot;
}

uint32_t collector_capacity(const struct collector *collector)
{
    return collector->capacity;
}

bool collector_read_thread(const struct collector *collector, uint32_t slot, bool at_cut,
                           struct thread_reading *out)
{
    const struct thread_record *record = collector_record(collector, slot);
    uint32_t sequence;

    if (!__atomic_load_n(&record->used, __ATOMIC_ACQUIRE))
        return false;
    do {
        sequence = sequence_begin(&record->sequence);
        out->is_latest = !at_cut || record->stamp.cuts != collector->control->stamp.cuts;
        out->state = out->is_latest ? record->state : record->saved;
        if (out->is_latest) {
            uint64_t waking_ns = __atomic_load_n(&record->waking_ns, __ATOMIC_RELAXED);

            out->state.woken_ns = waking_ns == record->stale_waking_ns ? 0 : waking_ns;
        }
        out->identity = record->identity;
        copy_counts(collector, counters_of(collector, slot), !out->is_latest, out->counts);
    } while (sequence_moved(&record->sequence, sequence));
    if (at_cut && out->state.phase == PHASE_RUNNING)
        out->state.unread_ns += unread_at_cut_ns(collector, out->state.since_ns);
    out->identity.comm[COMM_BYTES - 1] = '\0';
    // One that was enrolled after the cut has saved nothing.
    return out->state.since_ns != 0;
}

int collector_release_slots(struct collector *collector)
{
    uint32_t *slots = collector->unreleased_slots.items;
    size_t *left = &collector->unreleased_slots.count;

    while (*left) {
        size_t count = MIN(*left, SLOTS_PER_RELEASE);

        memcpy(collector->bpf->bss->slots_to_release, slots, count * sizeof(*slots));

        int status = program_run(collector->bpf->progs.release_slots, -1, count, 0);
        if (status)
            return status;
        *left -= count;
        memmove(slots, slots + count, *left * sizeof(*slots));
    }
    return 0;
}

int slot_release_soon(struct collector *collector, uint32_t slot)
{
    VECTOR_PUSH(&collector->unreleased_slots, slot);
    return collector->unreleased_slots.count % SLOTS_PER_RELEASE
               ? 0
               : collector_release_slots(collector);
}

void collector_free_slot(struct collector *collector, uint32_t slot)
{
    struct thread_record *record = collector_record(collector, slot);
    uint32_t generation = record->generation + 1;

    memset(record, 0, sizeof(*record));
    record->generation = generation;
    memset(counters_of(collector, slot), 0, counters_bytes(collector));
    slot_release_soon(collector, slot);
}

void collector_read_cpu(const struct collector *collector, int cpu, struct cpu_reading *out)
{
    const struct cpu_record *record = cpu_record_of(collector, cpu);
    uint32_t sequence;

    do {
        sequence = sequence_begin(&record->sequence);

        bool saved = record->cuts == collector->control->stamp.cuts;
        out->state = saved ? record->saved : record->state;
        copy_counts(collector, record->counters, saved, out->counts);
    } while (sequence_moved(&record->sequence, sequence));
    for (size_t i = 0; out->state.watching && i < collector->events.count; i++)
        out->counts[i].uncounted_ns += unread_at_cut_ns(collector, out->state.since_ns);
}

// The kernel skips a program that is already running on the CPU, interrupted or preempted, and
// counts that itself. A skipped stack hook shows as an untaken stack instead.
static uint64_t skipped_runs(const struct perftop_bpf *bpf)
{
    const struct bpf_program *const programs[] = {
        bpf->progs.bperf_on_sched_switch, bpf->progs.on_sched_waking, bpf->progs.on_task_newtask,
        bpf->progs.on_task_rename,        bpf->progs.on_exec,         bpf->progs.on_cgroup_attach,
        bpf->progs.on_hotplug_step,
    };
    uint64_t sum = 0;

    FOR_EACH (program, programs, ARRAY_LEN(programs)) {
        struct bpf_prog_info info = {0};
        uint32_t size = sizeof(info);

        if (!bpf_obj_get_info_by_fd(bpf_program__fd(*program), &info, &size))
            sum += info.recursion_misses;
    }
    return sum;
}

// A switch enters its own hook and the stack hook, and is as a rule preceded by a wake-up. Only the
// switch hook's own work is timed.
static uint64_t estimate_hooks_ns(struct collector *collector, const struct cpu_stats *sum)
{
    const struct cpu_stats *last = &collector->last_stats;
    uint64_t timed = sum->timed_switches - last->timed_switches;
    uint64_t body_ns = timed ? (sum->timed_switch_ns - last->timed_switch_ns) / timed
                             : sum->timed_switch_ns / MAX(sum->timed_switches, 1);
    uint64_t entries_ns = 2 * collector->dispatch_ns;

    if (!__atomic_load_n(&collector->control->by_interrupt, __ATOMIC_RELAXED))
        entries_ns += collector->stack_hook_dispatch_ns;
    collector->hooks_ns += (sum->switches - last->switches) * (body_ns + entries_ns);
    collector->last_stats = *sum;
    return collector->hooks_ns + sum->capture_ns;
}

struct cpu_stats cpu_stats_sum(const struct collector *collector)
{
    struct cpu_stats sum = {0};

    for (int cpu = 0; cpu < collector->possible_cpus; cpu++) {
        const struct cpu_stats *stats = &cpu_record_of(collector, cpu)->stats;

        sum.switches += stats->switches;
        sum.timed_switches += stats->timed_switches;
        sum.timed_switch_ns += stats->timed_switch_ns;
        sum.capture_ns += stats->capture_ns;
        sum.kept_waits += stats->kept_waits;
        sum.missed_arrivals += stats->missed_arrivals;
        sum.untaken_stacks += stats->untaken_stacks;
        sum.lost_stacks += stats->lost_stacks;
        sum.lost_threads += stats->lost_threads;
        sum.lost_events += stats->lost_events;
    }
    return sum;
}

void collector_read_stats(struct collector *collector, struct collector_stats *out)
{
    struct cpu_stats sum = cpu_stats_sum(collector);

    *out = (struct collector_stats){
        .lost_stacks = sum.lost_stacks + sum.untaken_stacks + collector->lost_stacks,
        .lost_threads = sum.lost_threads,
        .lost_events = sum.lost_events + collector->lost_events + skipped_runs(collector->bpf),
        .hooks_ns = estimate_hooks_ns(collector, &sum),
    };
}

void collector_forget_cgroup(struct collector *collector, uint64_t id)
{
    map_delete(collector, collector->bpf->maps.named_cgroups, &id);
}

// Every CPU has the control in its cache, so it is written only to change it.
void collector_set_sampling(struct collector *collector, uint64_t quantum_ns, bool over_budget)
{
    if (collector->control->over_budget != over_budget)
        collector->control->over_budget = over_budget;
    if (collector->control->quantum_ns != quantum_ns)
        __atomic_store_n(&collector->control->quantum_ns, quantum_ns, __ATOMIC_RELAXED);
}

bool collector_watches_pid(const struct collector *collector, pid_t pid)
{
    return collector->bpf->bss->watched_pid_hints[(uint32_t)pid % WATCHED_PID_HINTS];
}
