// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/bpf_records.h"

#include <string.h>

#include "base/clock.h"
#include "base/kernel_abi.h"
#include "base/test_switch.h"
#include "collect/support.h"

// Nearly all of a scan's time goes to cache misses, so it prefetches this many records ahead.
#define PREFETCH_SLOTS 32

static struct bpf_records *records_of(struct record_source *source)
{
    return (struct bpf_records *)source;
}

static void read_summaries(struct record_source *source, uint32_t first_slot, uint32_t count,
                           struct record_summary *out)
{
    const struct thread_record *threads = records_of(source)->programs->threads;

    for (uint32_t slot = first_slot; slot < first_slot + count; slot++, out++) {
        const struct thread_record *record = &threads[slot];

        if (count > 1 && slot + PREFETCH_SLOTS < source->capacity)
            __builtin_prefetch(record + PREFETCH_SLOTS);
        *out = (struct record_summary){
            .version = {record->waking_ns, record->sequence, record->renames},
            .generation = record->generation,
            .marks = record->marks,
            .is_used = record->used,
            .is_dead = record->state.phase == PHASE_DEAD,
        };
    }
    // Whatever is read next is at least as new as these versions.
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
}

// The part of a stretch on a CPU that the trigger left unread at the cut.
static uint64_t unread_at_cut_ns(const struct bpf_records *records, uint64_t since_ns)
{
    return since_ns < records->triggered_ns ? records->programs->control->cut_ns - since_ns : 0;
}

static bool read_thread(struct record_source *source, uint32_t slot, bool at_cut,
                        struct thread_reading *out)
{
    const struct bpf_records *records = records_of(source);
    bool exists = programs_read_thread(records->programs, slot, at_cut, out);

    if (exists && at_cut && out->state.phase == PHASE_RUNNING)
        out->state.unread_ns += unread_at_cut_ns(records, out->state.since_ns);
    return exists;
}

static void read_lengths(struct record_source *source, uint32_t slot, struct record_lengths *queued,
                         struct record_lengths *blocked)
{
    const struct thread_record *record = &records_of(source)->programs->threads[slot];

    for (int i = 0; i < LENGTH_BUCKETS; i++) {
        queued->buckets[i] = __atomic_load_n(&record->lengths[i], __ATOMIC_RELAXED);
        blocked->buckets[i] =
            __atomic_load_n(&record->lengths[LENGTH_BUCKETS + i], __ATOMIC_RELAXED);
    }
    queued->longest_ns = record->state.longest_queued_ns;
    blocked->longest_ns = record->state.longest_blocked_ns;
}

static void read_routines(struct record_source *source, uint32_t slot, struct routine_table *out)
{
    programs_read_routines(records_of(source)->programs, slot, out);
}

static void set_routine(struct record_source *source, uint32_t slot, uint32_t index,
                        const struct routine_setting *setting, bool has_slight_delays)
{
    struct thread_record *record = &records_of(source)->programs->threads[slot];

    // A switch that reads half of it puts one wait under another routine of the thread's.
    record->routines.routines[index].setting = *setting;
    record->has_slight_delays = has_slight_delays;
    record->routine_count = MAX(record->routine_count, index + 1);
}

static void read_cpu(struct record_source *source, int cpu, struct cpu_reading *out)
{
    const struct bpf_records *records = records_of(source);

    programs_read_cpu(records->programs, cpu, out);
    for (size_t i = 0; out->state.watching && i < records->programs->events.count; i++)
        out->counts[i].uncounted_ns += unread_at_cut_ns(records, out->state.since_ns);
}

// The kernel skips a program that is already running on the CPU, interrupted or preempted, and
// counts that itself. A skipped stack hook shows as an untaken stack instead.
static uint64_t skipped_runs(const struct perftop_bpf *bpf)
{
    const struct bpf_program *const programs[] = {
        bpf->progs.bperf_on_sched_switch, bpf->progs.on_sched_waking, bpf->progs.on_task_newtask,
        bpf->progs.on_task_rename,        bpf->progs.on_exec,         bpf->progs.on_cgroup_attach,
        bpf->progs.on_hotplug_step,       bpf->progs.on_oom_victim,
    };
    uint64_t sum = 0;

    FOR_EACH (program, programs, ARRAY_LEN(programs)) {
        uint64_t info[PROG_INFO_RECURSION_MISSES + 1] = {0};
        uint32_t size = sizeof(info);

        if (!bpf_obj_get_info_by_fd(bpf_program__fd(*program), info, &size))
            sum += info[PROG_INFO_RECURSION_MISSES];
    }
    return sum;
}

// A switch enters its own hook and the stack hook, and is as a rule preceded by a wake-up. Only the
// switch hook's own work is timed.
static uint64_t estimate_hooks_ns(struct bpf_records *records, const struct cpu_stats *sum)
{
    const struct cpu_stats *last = &records->last_stats;
    uint64_t timed = sum->timed_switches - last->timed_switches;
    uint64_t body_ns = timed ? (sum->timed_switch_ns - last->timed_switch_ns) / timed
                             : sum->timed_switch_ns / MAX(sum->timed_switches, 1);
    uint64_t entries_ns = 2 * records->dispatch_ns;

    if (!__atomic_load_n(&records->programs->control->by_interrupt, __ATOMIC_RELAXED))
        entries_ns += records->stack_hook_dispatch_ns;
    records->hooks_ns += (sum->switches - last->switches) * (body_ns + entries_ns);
    records->last_stats = *sum;
    return records->hooks_ns + sum->waking_ns + sum->capture_ns;
}

static void read_stats(struct record_source *source, struct record_stats *out)
{
    struct bpf_records *records = records_of(source);
    struct cpu_stats sum = programs_sum_stats(records->programs);

    *out = (struct record_stats){
        .lost_stacks = sum.lost_stacks + sum.uncaptured_stacks + records->programs->lost_stacks,
        .lost_threads = sum.lost_threads,
        .lost_events =
            sum.lost_events + records->programs->lost_events + skipped_runs(records->programs->bpf),
        .hooks_ns = estimate_hooks_ns(records, &sum),
    };
}

static void on_notice(void *context, const void *notice, size_t size)
{
    const struct bpf_records *records = context;

    (void)size;
    records->take_notice(records->notice_context, notice);
}

static void drain_notices(struct record_source *source, notice_handler *take, void *context)
{
    struct bpf_records *records = records_of(source);

    records->take_notice = take;
    records->notice_context = context;
    ring_reader_drain(&records->notices, on_notice, records);
}

static int release_slots(struct record_source *source)
{
    struct bpf_records *records = records_of(source);
    uint32_t *slots = records->unreleased_slots.items;
    size_t *left = &records->unreleased_slots.count;

    while (*left) {
        size_t count = MIN(*left, SLOTS_PER_RELEASE);

        memcpy(records->programs->bpf->bss->slots_to_release, slots, count * sizeof(*slots));

        int status = programs_run(records->programs->bpf->progs.release_slots, -1, count, 0);
        if (status)
            return status;
        *left -= count;
        memmove(slots, slots + count, *left * sizeof(*slots));
    }
    return 0;
}

static int release_in_batch(struct bpf_records *records, uint32_t slot)
{
    VECTOR_PUSH(&records->unreleased_slots, slot);
    return records->unreleased_slots.count % SLOTS_PER_RELEASE ? 0
                                                               : release_slots(&records->source);
}

static void free_slot(struct record_source *source, uint32_t slot)
{
    struct programs *programs = records_of(source)->programs;
    struct thread_record *record = &programs->threads[slot];
    uint32_t generation = record->generation + 1;
    size_t counters_bytes = programs_counters_bytes(programs);

    memset(record, 0, sizeof(*record));
    record->generation = generation;
    memset(programs->counters + slot * counters_bytes, 0, counters_bytes);
    release_in_batch(records_of(source), slot);
}

static void set_marks(struct record_source *source, uint32_t slot, uint8_t marks)
{
    records_of(source)->programs->threads[slot].marks = marks;
}

// Sends every thread down the slow path, which applies the filter.
static int reapply_filter(struct bpf_records *records, struct error *error)
{
    __atomic_fetch_add(&records->programs->control->stamp.moves, 1, __ATOMIC_SEQ_CST);
    return bperf_sync_now(records->bperf, error);
}

static int add_cgroup(struct bpf_records *records, uint64_t id)
{
    int chosen = bpf_map__fd(records->programs->bpf->maps.chosen_cgroups);
    uint8_t present = 1;

    return RETRY_TRANSIENT(bpf_map_update_elem(chosen, &id, &present, BPF_ANY));
}

static int set_filter(struct record_source *source, const struct record_filter *filter,
                      struct error *error)
{
    struct bpf_records *records = records_of(source);
    struct control *control = records->programs->control;
    int chosen = bpf_map__fd(records->programs->bpf->maps.chosen_cgroups);
    int status = 0;
    uint64_t id;

    records->pending_cgroups.count = 0;
    while (!status && !bpf_map_get_next_key(chosen, NULL, &id))
        status = RETRY_TRANSIENT(bpf_map_delete_elem(chosen, &id));
    for (size_t i = 0; !status && i < filter->cgroup_count; i++)
        status = add_cgroup(records, filter->cgroup_ids[i]);
    if (status)
        return support_explain_failure(status, "take the cgroup filter", error);
    control->by_cgroup = filter->cgroup_count > 0;
    control->by_uid = filter->by_uid;
    control->uid = filter->uid;
    control->required_marks = filter->required_marks;
    control->marks_for_children = filter->marks_for_children;
    return reapply_filter(records, error);
}

// Those that fail stay for the next call.
static void add_pending_cgroups(struct bpf_records *records)
{
    size_t kept = 0;

    if (!records->pending_cgroups.count)
        return;
    VECTOR_FOR_EACH (id, &records->pending_cgroups)
        if (add_cgroup(records, *id))
            records->pending_cgroups.items[kept++] = *id;
    records->pending_cgroups.count = kept;
    records->programs->lost_events += kept + (reapply_filter(records, NULL) != 0);
}

static void replace_cgroup(struct record_source *source, uint64_t old_id, uint64_t new_id)
{
    struct bpf_records *records = records_of(source);

    programs_delete_key(records->programs, records->programs->bpf->maps.chosen_cgroups, &old_id);
    VECTOR_PUSH(&records->pending_cgroups, new_id);
    add_pending_cgroups(records);
}

static void forget_cgroup(struct record_source *source, uint64_t id)
{
    struct bpf_records *records = records_of(source);

    programs_delete_key(records->programs, records->programs->bpf->maps.named_cgroups, &id);
}

static int cut(struct record_source *source, uint64_t *cut_ns, struct error *error)
{
    struct bpf_records *records = records_of(source);
    const struct programs *programs = records->programs;

    add_pending_cgroups(records);
    records->triggered_ns = programs->spares_cpus ? clock_now_ns() - BPERF_FRESH_NS : 0;

    int status = records->skips_trigger ? 0 : bperf_sync_at_cut(records->bperf, error);
    if (status)
        return status;
    status = programs_run(programs->bpf->progs.make_cut, -1, 0, 0);
    if (status)
        return support_explain_failure(status, "end the interval", error);
    *cut_ns = programs->control->cut_ns;
    status = bperf_follow_cpus(records->bperf, error);
    source->cpu_has_arrived = records->bperf->cpus_reopened;
    records->bperf->cpus_reopened = false;
    // The next cut tries again. Until then, a CPU without its events reads as not counted.
    return error_is_transient(status) ? 0 : status;
}

int bpf_records_init(struct bpf_records *records, struct programs *programs, struct bperf *bperf)
{
    static const struct record_source_ops ops = {
        cut,           read_summaries, read_thread, read_lengths,   read_routines,
        set_routine,   read_cpu,       read_stats,  drain_notices,  free_slot,
        release_slots, set_marks,      set_filter,  replace_cgroup, forget_cgroup};
    int status = ring_reader_init(&records->notices, programs->bpf->maps.notice_ring);

    records->source =
        (struct record_source){&ops, programs->capacity, .notice_fd = records->notices.wakeup_fd,
                               .online_cpus = &bperf->online};
    records->programs = programs;
    records->bperf = bperf;
    records->skips_trigger = test_switch_has(TEST_SWITCH_NO_READ_TRIGGER, "1");
    for (uint32_t slot = programs->capacity; slot && !status;)
        status = release_in_batch(records, --slot);
    return status ? status : release_slots(&records->source);
}

void bpf_records_deinit(struct bpf_records *records)
{
    ring_reader_deinit(&records->notices);
    VECTOR_FREE(&records->unreleased_slots);
    VECTOR_FREE(&records->pending_cgroups);
}
