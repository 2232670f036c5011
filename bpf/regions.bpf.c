// SPDX-License-Identifier: GPL-2.0-or-later
// The probes of --region. They read the records that perftop.bpf.c keeps, through maps that user
// space shares between the two objects. The globals are this object's own.
//
// No function here may use more than 48 bytes of stack. From Linux 6.13 a larger frame lives in one
// buffer for each CPU, and two threads that preempt each other in a uprobe would share it.

#pragma clang diagnostic ignored "-Wunused-function"

#include "bpf/contract/regions.h"
#include "bpf/switches.h"

#ifdef __TARGET_ARCH_x86
#define WORD_SP 19
#define WORD_PC 16
#else
#define WORD_SP 31
#define WORD_PC 32
#define WORD_LINK 30
#endif
#define READ_TRIES 4

// NOLINTNEXTLINE(bugprone-reserved-identifier)
struct task_struct___exec {
    __u64 self_exec_id;
} __attribute__((preserve_access_index));

MAP(region_sites, BPF_MAP_TYPE_ARRAY, __u32, struct region_site, REGION_SITES, 0);
MAP(region_records, BPF_MAP_TYPE_ARRAY, __u32, struct region_record, REGION_RECORDS,
    BPF_F_MMAPABLE);
MAP(region_index, BPF_MAP_TYPE_HASH, struct region_key, __u32, REGION_RECORDS, 0);

struct {
    __uint(type, BPF_MAP_TYPE_STACK);
    __uint(value_size, sizeof(__u32));
    __uint(max_entries, REGION_RECORDS);
} region_spares SEC(".maps");

__u32 region_cuts; // 0 until every probe is in place
__u64 records_made;
__u64 entries_missed; // for want of a record

static __always_inline __u32 make_record(const struct region_key *key)
{
    __u32 index;

    if (bpf_map_pop_elem(&region_spares, &index))
        index = has_atomics && READ_ONCE(records_made) < REGION_RECORDS
                    ? __sync_fetch_and_add(&records_made, 1)
                    : REGION_RECORDS;

    struct region_record *passes = element(&region_records, index);
    if (passes && !bpf_map_update_elem(&region_index, key, &index, BPF_ANY)) {
        passes->key = *key;
        change_end(&passes->sequence);
        WRITE_ONCE(passes->used, true);
        return index;
    }
    if (passes && bpf_map_push_elem(&region_spares, &index, 0))
        COUNT_LOSS(lost_events);
    atomic_add(&entries_missed, 1);
    COUNT_LOSS(lost_events);
    return REGION_RECORDS;
}

// Global, like those below, so that it is verified once and has a frame of its own.
__noinline int read_open_event(__u32 event, __u64 now, struct bperf_reading *out)
{
    struct cpu_record *cpu = this_cpu();

    return cpu && out && event < BPERF_MAX_EVENTS && cpu->valid_baselines & 1 << event &&
           read_event(cpu, event, now, out);
}

// Adds what an event has counted since the thread was last charged.
__noinline int add_open_count(struct bperf_count *count, __u64 event, __u64 now, __u64 open_ns)
{
    struct bperf_reading reading = {0};

    if (!count)
        return 0;

    bool is_read = read_open_event(event, now, &reading);
    const struct cpu_record *cpu = this_cpu();
    if (!cpu || event >= BPERF_MAX_EVENTS)
        return 0;

    const struct bperf_reading *baseline = &cpu->baselines[event];
    if (!is_read || reading.value < baseline->value || reading.running_ns == baseline->running_ns) {
        count->uncounted_ns += open_ns;
        return 0;
    }

    __s64 idle_ns = (__s64)((reading.enabled_ns - baseline->enabled_ns) -
                            (reading.running_ns - baseline->running_ns));
    count->value += reading.value - baseline->value;
    count->uncounted_ns += idle_ns > 0 ? idle_ns : 0;
    return 0;
}

// The running thread's totals at this instant. False if it was switched or charged meanwhile.
__noinline int try_read_totals(__u32 slot, struct region_totals *out)
{
    const struct thread_record *record = element(&threads, slot);
    const struct bperf_counter *counter = element(&counters, slot);
    const struct cpu_record *cpu = this_cpu();

    if (!record || !counter || !cpu || !out)
        return false;

    __u32 sequence = READ_ONCE(record->sequence);
    asm volatile("" ::: "memory");

    __u64 now = bpf_ktime_get_ns();
    __u64 open_ns = now - record->state.since_ns;
    bool counting = cpu->current_task == record->task && cpu->state.watching;

    out->run_ns = record->state.run_ns + open_ns;
    out->queued_ns = record->state.queued_ns;
    out->blocked_ns = record->state.blocked_ns;
    out->switches = record->state.switches;
    out->unread_ns = record->state.unread_ns + (counting ? 0 : open_ns);
    for (__u32 i = 0; i < event_count; i++) {
        out->counts[i] = counter[i].now;
        if (counting)
            add_open_count(&out->counts[i], i, now, open_ns);
    }
    asm volatile("" ::: "memory");
    // In any other phase its switch-in was missed, and the open slice is not all run time.
    return record->state.phase == PHASE_RUNNING && READ_ONCE(record->sequence) == sequence;
}

static __always_inline bool read_totals(__u32 slot, struct region_totals *out)
{
    for (int i = 0; i < READ_TRIES; i++)
        if (try_read_totals(slot, out))
            return true;
    return false;
}

// Without a branch, which the verifier would follow for each event.
static __always_inline __u64 growth(__u64 end, __u64 start)
{
    __s64 difference = (__s64)(end - start);
    __s64 sign = difference >> 63;

    asm volatile("" : "+r"(sign));
    return difference & ~sign;
}

static __always_inline void add_pass(struct region_record *passes)
{
    const struct region_totals *start = &passes->start, *end = &passes->end;
    struct region_totals *sum = &passes->now.totals;
    __u64 run_ns = growth(end->run_ns, start->run_ns);
    __u64 queued_ns = end->queued_ns - start->queued_ns;
    __u64 blocked_ns = end->blocked_ns - start->blocked_ns;

    sum->run_ns += run_ns;
    sum->queued_ns += queued_ns;
    sum->blocked_ns += blocked_ns;
    sum->switches += end->switches - start->switches;
    sum->unread_ns += growth(end->unread_ns, start->unread_ns);
    for (__u32 i = 0; i < event_count; i++) {
        sum->counts[i].value += growth(end->counts[i].value, start->counts[i].value);
        sum->counts[i].uncounted_ns +=
            growth(end->counts[i].uncounted_ns, start->counts[i].uncounted_ns);
    }
    passes->now.count++;
    passes->now.probes_ns += passes->probes_ns < run_ns ? passes->probes_ns : run_ns;
    passes->now.lengths[note_length(&passes->now.longest_ns, run_ns + queued_ns + blocked_ns)]++;
}

// Ends the open pass, which is abandoned unless it is `whole`.
__noinline int close_pass(struct region_record *passes, int whole)
{
    if (!passes)
        return 0;
    if (whole)
        whole = read_totals(passes->key.slot, &passes->end);
    change_begin(&passes->sequence);

    __u32 cuts = READ_ONCE(region_cuts);
    if (passes->cuts != cuts) {
        passes->cuts = cuts;
        passes->saved = passes->now;
        passes->now.longest_ns = 0;
    }
    if (whole)
        add_pass(passes);
    else
        passes->now.abandoned++;
    passes->is_open = false;
    change_end(&passes->sequence);
    return 0;
}

__noinline int open_pass(struct region_record *passes, __u64 sp, __u64 return_address,
                         __u64 cost_ns)
{
    if (!passes)
        return 0;
    if (passes->is_open)
        close_pass(passes, false);
    passes->is_open = true;
    passes->repeats = false;
    passes->depth = 0;
    passes->stack_pointer = sp;
    passes->return_address = return_address;
    passes->probes_ns = cost_ns;
    if (!read_totals(passes->key.slot, &passes->start))
        close_pass(passes, false);
    return 0;
}

static __always_inline __u64 user_word(__u64 address)
{
    __u64 word = 0;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

static __always_inline __u64 register_word(const __u64 *registers, __u8 index)
{
    __u64 word = 0;

    if (index != NO_REGISTER)
        bpf_probe_read_kernel(&word, sizeof(word), registers + index);
    return word;
}

static __always_inline bool jumps_far(const __u64 *registers, const struct jump_operand *jump)
{
    __u64 target = register_word(registers, jump->base) +
                   register_word(registers, jump->index) * jump->scale + jump->displacement;

    if (jump->in_memory)
        target = user_word(target);
    return target - (registers[WORD_PC] - jump->bytes_before) >=
           (__u64)jump->bytes_before + jump->bytes_after;
}

// At a function's entry or exit.
static __always_inline __u64 return_address_of(const __u64 *registers)
{
#ifdef WORD_LINK
    return registers[WORD_LINK];
#else
    return user_word(registers[WORD_SP]);
#endif
}

// A call from deeper down is recursion only if the open call's frame is still there.
static __always_inline bool frame_remains(const struct region_record *passes)
{
#ifdef WORD_LINK
    return passes->is_open;
#else
    return user_word(passes->stack_pointer) == passes->return_address;
#endif
}

static __always_inline void follow_marks(struct region_record *passes,
                                         const struct region_site *site, __u64 sp)
{
    if (site->roles & SITE_END && passes->is_open) {
        if (passes->depth && sp < passes->stack_pointer)
            passes->depth--;
        else
            close_pass(passes, true);
    }
    if (!(site->roles & SITE_BEGIN))
        return;
    if (passes->is_open && sp < passes->stack_pointer)
        passes->depth++;
    else
        open_pass(passes, sp, 0, site->cost_ns);
}

// Not inlined, which keeps the frame of its caller small.
static __noinline void follow_calls(struct region_record *passes, const struct region_site *site,
                                    const __u64 *registers)
{
    __u64 sp = registers[WORD_SP];
    __u64 return_address = return_address_of(registers);

    if (site->roles & SITE_ENTER) {
        if (passes->is_open && passes->repeats && sp == passes->stack_pointer)
            passes->repeats = false;
        else if (!passes->is_open || sp >= passes->stack_pointer || !frame_remains(passes))
            open_pass(passes, sp, return_address, site->cost_ns);
    }
    if (!passes->is_open || sp < passes->stack_pointer)
        return;
    if (site->roles & SITE_REPEAT)
        passes->repeats = true;
    if (site->roles & SITE_LEAVE ||
        (site->roles & SITE_LEAVE_IF_FAR && jumps_far(registers, &site->jump)))
        close_pass(passes, sp == passes->stack_pointer && return_address == passes->return_address);
}

// The index of a thread's record for a region; REGION_RECORDS if it has none.
__noinline int find_passes(__u32 slot, __u32 generation, __u32 region, int may_make)
{
    struct region_key key = {slot, generation, region};
    const __u32 *index = bpf_map_lookup_elem(&region_index, &key);

    if (index)
        return (int)*index;
    return may_make ? (int)make_record(&key) : REGION_RECORDS;
}

SEC("uprobe")
int on_region_probe(__u64 *registers)
{
    const struct region_site *site = element(&region_sites, bpf_get_attach_cookie(registers));
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 slot = slot_of(task);
    const struct thread_record *record = element(&threads, slot);

    if (!site || !record || !(site->roles & SITE_TRIAL || READ_ONCE(region_cuts)))
        return 0;

    bool wanted = record->watched || site->roles & SITE_TRIAL;
    struct region_record *passes =
        element(&region_records, find_passes(slot, record->generation, site->region,
                                             wanted && site->roles & (SITE_BEGIN | SITE_ENTER)));
    if (!passes)
        return 0;

    __u64 exec_id = ((struct task_struct___exec *)task)->self_exec_id;
    if (passes->is_open && (!wanted || passes->exec_id != exec_id))
        close_pass(passes, false);
    if (!wanted)
        return 0;
    passes->exec_id = exec_id;

    __u32 sequence = passes->sequence;
    bool was_open = passes->is_open;
    if (site->roles & (SITE_BEGIN | SITE_END))
        follow_marks(passes, site, registers[WORD_SP]);
    else
        follow_calls(passes, site, registers);
    if (was_open && passes->sequence == sequence)
        passes->probes_ns += site->cost_ns;
    return 0;
}

char LICENSE[] SEC("license") = "GPL";
