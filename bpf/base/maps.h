// SPDX-License-Identifier: GPL-2.0-or-later
// The maps and globals of all programs. User space sets the sizes that are 1 here.
#pragma once

#include "bpf/base/kernel.h"
#include "bpf/contract/shared.h"

#define MOVE_STAMPS 1024
#define SLOT_HINTS 65536
#define WORKSPACE_BYTES 256

// A global function is verified once, not at each call. Before Linux 5.12 it takes only numbers, so
// it is given the index of the entry that it works on.
struct scratch_entry {
    struct capture capture;
    __u8 overhang[COPY_STEP]; // one step past the end, which the verifier cannot rule out
    __u64 workspace[WORKSPACE_BYTES / sizeof(__u64)]; // for what global functions share besides
    __u32 index;
};

// Hooks can interrupt or preempt each other, but none changes its CPU, and the kernel skips one
// that is already running there.
enum scratch_user {
    SCRATCH_ARRIVAL,
    SCRATCH_WAKER,
    SCRATCH_EXEC,
    SCRATCH_SWITCH, // has only a bounce buffer
};

// What user space shares has an initializer, so that both builds lay it out in this order.

// Fixed before loading, so the verifier removes the code that they rule out.
const volatile __u32 event_count = 0;
// The indexes of the events that are read from the task, and not from perf.
const volatile __u32 read_bytes_event = BPERF_MAX_EVENTS;
const volatile __u32 write_bytes_event = BPERF_MAX_EVENTS;
const volatile bool has_read_value = false;
const volatile bool has_atomics = false;        // other than a plain add
const volatile bool iterator_may_sleep = false; // such a kernel has bpf_loop() too
const volatile __u64 stack_ring_bytes = 0;
const volatile __u64 notice_ring_bytes = 0;
const volatile __u8 call_operands[SYSTEM_CALLS] = {};

struct control control SEC(".bss") = {};
// The stamp of the last move of a process, by its tgid. A collision costs one needless checkpoint.
__u32 move_stamps[MOVE_STAMPS] = {};
// Whether a process has a watched thread, by its pid. A collision only opens a file early or late.
__u8 watched_pid_hints[WATCHED_PID_HINTS] = {};
// The slot that a tid had when it was last looked up. It spares the hash table.
__u32 slot_hints[SLOT_HINTS] = {};
// How many more stacks the iterator may take before it pauses.
__s32 fetch_allowance = 0;
__u32 slots_to_release[SLOTS_PER_RELEASE] = {};
bool awaits_launch = false; // set by user space
// The code through which interrupts enter the kernel. Empty if the kernel does not tell.
struct address_range interrupt_entries = {};

#define MAP(name, map_type, key_type, value_type, entries, flags)                                  \
    struct {                                                                                       \
        __uint(type, map_type);                                                                    \
        __uint(key_size, sizeof(key_type));                                                        \
        __uint(value_size, sizeof(value_type));                                                    \
        __uint(max_entries, entries);                                                              \
        __uint(map_flags, flags);                                                                  \
    } name SEC(".maps")

#define RING(name)                                                                                 \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_RINGBUF);                                                        \
        __uint(max_entries, 1);                                                                    \
    } name SEC(".maps")

MAP(threads, BPF_MAP_TYPE_ARRAY, __u32, struct thread_record, 1, BPF_F_MMAPABLE);
// Its values grow to one counter for each event.
MAP(counters, BPF_MAP_TYPE_ARRAY, __u32, struct bperf_counter, 1, BPF_F_MMAPABLE);
MAP(cpus, BPF_MAP_TYPE_ARRAY, __u32, struct cpu_record, 1, BPF_F_MMAPABLE);
MAP(slot_by_task, BPF_MAP_TYPE_HASH, __u64, __u32, 1, 0);
// Indexed by cpu * event_count + event.
MAP(perf_events, BPF_MAP_TYPE_PERF_EVENT_ARRAY, __u32, __u32, 1, 0);
// An event for each CPU, which interrupts it when a record is written.
MAP(interrupters, BPF_MAP_TYPE_PERF_EVENT_ARRAY, __u32, __u32, 1, 0);
MAP(named_cgroups, BPF_MAP_TYPE_HASH, __u64, __u8, 8192, 0);
MAP(chosen_cgroups, BPF_MAP_TYPE_HASH, __u64, __u8, FILTER_MAX_CGROUPS, 0);
// One for the iterator, then one for each CPU and scratch_user.
MAP(scratch, BPF_MAP_TYPE_ARRAY, __u32, struct scratch_entry, 1, 0);
// With HARDENED_USERCOPY, Linux 5.19 to 6.3 take vmap_area_lock to check a copy from user space
// into vmalloc memory, which can deadlock in an interrupt or under a scheduler lock. Large arrays,
// rings and interrupt stacks are such memory. A trie's nodes never are, so every such copy goes to
// one.
MAP(bounce_buffers, BPF_MAP_TYPE_LPM_TRIE, struct bounce_key, struct bounce_buffer, 1,
    BPF_F_NO_PREALLOC);
RING(stack_ring);
RING(notice_ring);

// Last in, first out, which keeps the records in use at the front of the array.
struct {
    __uint(type, BPF_MAP_TYPE_STACK);
    __uint(value_size, sizeof(__u32));
    __uint(max_entries, 1);
} free_slots SEC(".maps");

static __always_inline bool has_sleepable_iterator(void)
{
    return !IS_RAW && iterator_may_sleep;
}

// Its struct pt_regs.
static __always_inline void *user_registers_of(struct task_struct *task)
{
    return IS_RAW ? BPF_CORE_READ(task, stack) + control.pt_regs_offset
                  : (void *)bpf_task_pt_regs(task);
}

static __always_inline void *element(void *array, __u32 index)
{
    return bpf_map_lookup_elem(array, &index);
}

static __always_inline struct capture *capture_at(__u32 entry)
{
    return element(&scratch, entry);
}

static __always_inline __u32 entry_of(const struct capture *capture)
{
    return ((const struct scratch_entry *)capture)->index;
}

static __always_inline void *workspace_of(struct capture *capture)
{
    return ((struct scratch_entry *)capture)->workspace;
}

static __always_inline struct cpu_record *this_cpu(void)
{
    return element(&cpus, bpf_get_smp_processor_id());
}

static __always_inline struct bounce_buffer *bounce_buffer_for(enum scratch_user user)
{
    struct bounce_key key = {32, bpf_get_smp_processor_id() * BOUNCES_PER_CPU + user};

    return bpf_map_lookup_elem(&bounce_buffers, &key);
}

// A plain atomic add, which newer compilers no longer make of __sync_fetch_and_add().
// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes to it.
static __always_inline void atomic_add(__u64 *total, __u64 amount)
{
    asm volatile("lock *(u64 *)(%0 + 0) += %1" : : "r"(total), "r"(amount) : "memory");
}

// `field` is one of struct cpu_stats.
#define ADD_TO_STATS(field, amount)                                                                \
    do {                                                                                           \
        struct cpu_record *counting_cpu = this_cpu();                                              \
                                                                                                   \
        if (counting_cpu)                                                                          \
            atomic_add(&counting_cpu->stats.field, amount);                                        \
    } while (0)
#define COUNT_LOSS(field) ADD_TO_STATS(field, 1)

// Orders stores where BPF has no barrier. Each call takes a lock and lets it go, and arm64 lets
// nothing cross a release that an acquire follows. No task has such a key, and each CPU has its
// own.
static __always_inline void barrier_by_locks(void)
{
    __u64 key = bpf_get_smp_processor_id();

    bpf_map_delete_elem(&slot_by_task, &key);
    bpf_map_delete_elem(&slot_by_task, &key);
}

static __always_inline void publish(__u32 *counter, __u32 value)
{
    asm volatile("" ::: "memory");
#ifdef __TARGET_ARCH_x86
    WRITE_ONCE(*counter, value);
#else
    // An exchange is the only barrier that BPF has; x86 orders stores without one.
    if (!IS_RAW && has_atomics) {
        __sync_lock_test_and_set(counter, value);
    } else {
        barrier_by_locks();
        WRITE_ONCE(*counter, value);
        barrier_by_locks();
    }
#endif
    asm volatile("" ::: "memory");
}

// These bracket a change: the count is odd in between, and a reader then tries again. They set the
// parity outright, since after a missed switch two CPUs can write one record.
static __always_inline void change_begin(__u32 *sequence)
{
    publish(sequence, *sequence | 1);
}

static __always_inline void change_end(__u32 *sequence)
{
    publish(sequence, (*sequence | 1) + 1);
}

// A wake-up for every record would feed on the reader's own switches.
static __always_inline __u64 wakeup_flag(void *ring, __u64 ring_bytes)
{
    return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > ring_bytes / 8 ? BPF_RB_FORCE_WAKEUP
                                                                       : BPF_RB_NO_WAKEUP;
}

static __always_inline struct notice *notice_begin(enum notice_type type, __u64 now)
{
    struct notice *notice = bpf_ringbuf_reserve(&notice_ring, sizeof(*notice), 0);

    if (!notice) {
        COUNT_LOSS(lost_events);
        return NULL;
    }
    notice->type = type;
    notice->time_ns = now;
    notice->cuts = control.stamp.cuts;
    return notice;
}

static __always_inline void notice_end(struct notice *notice)
{
    bpf_ringbuf_submit(notice, wakeup_flag(&notice_ring, notice_ring_bytes));
}
