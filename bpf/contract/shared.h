// SPDX-License-Identifier: GPL-2.0-or-later
// The contract between the kernel side and user space. docs/architecture.md explains the protocol.
//
// Every time is CLOCK_MONOTONIC, outside any time namespace. Every pid is in perftop's pid
// namespace, and 0 outside it.
#pragma once

#include <linux/types.h>

#include "bpf/contract/endpoints.h"
#include "bpf/contract/far_stack.h"
#include "bpf/contract/limit_evidence.h"
#include "bpf/contract/python.h"
#include "bpf/contract/reversed_path.h"
#include "bpf/contract/routines.h"
#include "bpf/contract/socket_evidence.h"

#define BPERF_MAX_EVENTS 12
#define COMM_BYTES 16
#define CGROUP_NAME_BYTES 256
#define CGROUP_MAX_DEPTH 64
#define FILTER_MAX_CGROUPS 1024
#define WATCHED_PID_HINTS 65536
#define LENGTH_BUCKETS 48
#define CAPTURE_REGISTER_WORDS 34
#define CAPTURE_KERNEL_FRAMES 64
#define CAPTURE_STACK_BYTES 32768
#define CAPTURE_SCHEDULER_WORDS 32
#define COMMAND_LINE_BYTES 256
#define RECENT_TIMESLICES 8
#define SYSTEM_CALLS 512
#define SCRATCH_PER_CPU 3
#define BOUNCES_PER_CPU (SCRATCH_PER_CPU + 2)
#define BOUNCE_FOR_SAMPLES (BOUNCES_PER_CPU - 1)
#define SLOTS_PER_RELEASE 256
#define RECENT_THROTTLINGS 8
// Reads of user memory are all or nothing, so they must not cross a page of the smallest size. Half
// of that keeps a bounce buffer and its header within one page, which the kernel can always find.
#define COPY_STEP 2048

// Why a filter chose a thread. User space sets them, and a new task inherits some.
enum mark {
    MARK_PID = 1,
    MARK_TID = 2,
    MARK_COMMAND = 4,
};

// A record whose stamp differs from the control's is brought up to date at its next event.
union stamp {
    struct {
        __u32 cuts;
        __u32 moves; // between cgroups, of any task
    };
    __u64 both;
};

// Read at every switch and written a few times a second, so it stays in every CPU's cache.
struct control {
    union stamp stamp;
    __u64 cut_ns;
    __u64 quanta_ns[PACES]; // a wait this long gets a stack; a shorter one by chance
    __u32 uid;
    __u8 by_uid;
    __u8 by_cgroup;
    __u8 required_marks;
    __u8 marks_for_children; // those that a new process inherits
    __u8 table_full;
    __u8 over_budget;  // perftop is over its CPU budget
    __u8 by_interrupt; // a chosen wait's stack is taken in an interrupt, not by the stack hook
    __u8 wants_sync;   // a cut is near, so each busy CPU is to read its counters at its next tick
    // perftop's own namespaces.
    __u32 pid_level;
    __u64 pid_namespace;
    __u64 root_cgroup_id;
    __u32 pt_regs_offset; // in a kernel stack; only raw hooks need it
} __attribute__((aligned(64)));

enum phase {
    PHASE_RUNNING,
    PHASE_QUEUED,
    PHASE_BLOCKED, // until woken_ns, and queued from then on
    PHASE_DEAD,
};

// How a finished wait was added to its thread's totals. Short means shorter than the quantum.
enum booking {
    BOOKED_BLOCKED_SHORT = 1,    // in short_blocked_ns
    BOOKED_QUEUED_SHORT = 2,     // in short_queued_ns
    BOOKED_BLOCKED_SAMPLE = 4,   // short, and sampled to stand for the other short ones
    BOOKED_AFTER_SLEEP = 8,      // it began asleep, not preempted
    BOOKED_AFTER_BIRTH = 16,     // the thread had never run
    BOOKED_BLOCKED_ROUTINE = 32, // short, but in routine_ns instead
    BOOKED_QUEUED_ROUTINE = 64,  // likewise: it is negligible beside the routine wait before it
    BOOKED_QUEUED_SAMPLE = 128,  // drawn for itself, after a routine wait
};

// From a switch-out to the next switch-in: blocked until woken_ns, then queued.
struct wait_span {
    __u64 start_ns;
    __u64 woken_ns;
    __u64 end_ns;
};

// A thread's totals up to since_ns, and what it has been doing from then on.
struct thread_state {
    __u8 phase;
    char letter; // as in ps, while blocked
    __u8 crossing_booking;
    __u8 samples;    // of short waits since the last cut, up to PLENTY_OF_SAMPLES
    __u8 is_newborn; // it was enrolled at its fork
    __u8 routine;    // of its open wait, as 1 + an index; 0 for none
    __u64 since_ns;
    __u64 run_ns;
    __u64 queued_ns;
    __u64 blocked_ns;
    __u64 switches;
    __u64 short_blocked_ns;
    __u64 short_queued_ns;
    __u64 routine_blocked_ns;
    __u64 routine_queued_ns;
    __u64 longest_blocked_ns; // since the last cut
    __u64 longest_queued_ns;
    __u64 unread_ns; // run time during which the counters were not read
    __u64 cgroup_id;
    __u64 woken_ns;            // 0 if it has not been; filled in copies only
    struct wait_span crossing; // the last wait that was open at a cut and has ended
};

enum exit_flag {
    EXIT_KNOWN = 1,
    EXIT_OOM_VICTIM = 2,
};

struct thread_identity {
    __u64 process_key; // unlike a pid, never reused
    __u64 parent_key;
    __u64 process_start_boot_ns;
    __u64 enrolled_ns;
    __s32 pid;
    __s32 tid;
    __s32 own_tid; // in its own pid namespace, which is what it writes into a mutex
    __s32 ppid;
    __u32 uid;
    char comm[COMM_BYTES];
    __u8 kernel;
    // Set as it dies.
    __u8 exit_flags;
    __u16 exit_status; // of its process so far, as wait() gives it
};

enum fetch_request {
    FETCH_NONE,
    FETCH_WHOLE,
    FETCH_ANYHOW,    // even without user frames, if its memory map is locked
    FETCH_UNREACHED, // and above: user space counts down to its next try
};

// Only the CPU that switches a thread writes `state` and `saved`, under an odd `sequence`. Others
// write only the fields marked as theirs. User space zeroes a record before it frees the slot.
struct thread_record {
    __u32 sequence;
    __u32 generation; // user space's: how often the slot has been freed
    __u64 task;       // its task_struct
    union stamp stamp;
    __u64 waking_ns;       // written by the waker
    __u64 stale_waking_ns; // a waking_ns that belongs to no open wait
    __u32 renames;         // written by whoever renames it
    __u8 used;
    __u8 watched;
    __u8 marks;             // user space's
    __u8 fetch;             // user space's and the iterator's: enum fetch_request
    __u8 has_slight_delays; // user space's
    __u8 routine_count;     // user space's
    __u8 runs_python;       // as of its last capture
    struct thread_state state;
    struct routine_table routines;
    // Set when it leaves a CPU while runnable.
    __u64 throttled_by; // the cgroup whose limit it met
    __u32 displaced_by; // a slot
    __u32 displaced_on; // 1 + a CPU; 0 before it has run
    // Running counts of its queued waits and then of its blocked ones. A NOTICE_WRAP is their
    // carry.
    __u16 lengths[2 * LENGTH_BUCKETS];
    // The usual switch touches nothing from here on.
    struct thread_state saved; // before its first event after cut number stamp.cuts
    struct thread_identity identity;
} __attribute__((aligned(64)));

struct bperf_count {
    __u64 value;
    __u64 uncounted_ns;
};

// A thread has one for each event, in a map of their own, under its record's sequence.
struct bperf_counter {
    struct bperf_count now;
    struct bperf_count saved;
};

struct bperf_reading {
    __u64 value;
    __u64 enabled_ns;
    __u64 running_ns;
};

// What watched threads have used of one CPU.
struct cpu_state {
    __u64 since_ns;
    __u64 run_ns;
    __u64 switches;
    __u64 busy_ns; // with any task but the idle one, watched or not
    __u8 busy;
    __u8 watching; // a watched thread is on it
};

// A wait that has just ended, between the switch that decides and the hook that takes the stack.
struct booked_wait {
    struct wait_span span;
    __u64 quantum_ns; // by which its blocked part was drawn
    __u64 queued_quantum_ns;
    __u32 slot;
    __u8 booking;
    __u8 routine; // as 1 + an index; 0 for none
    __u8 pace;
};

// Which program is to capture the stack of the wait in cpu_record.chosen.
enum capturer {
    CAPTURER_NONE,
    CAPTURER_HOOK,
    CAPTURER_INTERRUPT,
};

// One task's time on a CPU, which lasts until the next one's.
struct timeslice {
    __u64 since_ns;
    __u32 slot;
};

// When a cgroup was throttled, by the scheduler's PELT clock and by ours.
struct throttling {
    __u64 pelt;
    __u64 ns;
};

// Programs that can interrupt or preempt each other add to capture_ns and the losses atomically.
struct cpu_stats {
    __u64 switches; // of all tasks
    __u32 wakings;
    __u64 timed_switches; // those whose hook timed itself
    __u64 timed_switch_ns;
    __u64 waking_ns; // scaled up from the wake-ups whose hook timed itself
    __u64 capture_ns;
    __u64 uncaptured_stacks; // due, but no program ran in time to capture them
    __u64 lost_stacks;       // the others
    __u64 lost_threads;
    __u64 lost_events;
    __u64 deaths;
};

struct cpu_record {
    __u32 sequence;
    __u32 cuts;
    __u64 current_task;
    __u32 current_slot;
    __u8 capturer;         // of `chosen`
    __u8 spared;           // user space's: a refresh does not read the counters here
    __u8 interrupter_dead; // the CPU has been offline: user space must reopen it
    __u16 valid_baselines; // a bit for each event
    struct cpu_state state;
    struct cpu_stats stats;
    struct booked_wait chosen;
    __u32 timeslice_count;
    struct timeslice timeslices[2 * RECENT_TIMESLICES];
    struct cpu_state saved;
    // Its perf events die when it goes offline, and stay dead. They are alive if these are equal.
    __u32 hotplug_steps;
    __u32 opened_at_step;                    // user space's
    __u64 event_addresses[BPERF_MAX_EVENTS]; // of those whose count is a plain word in memory
    struct bperf_reading baselines[BPERF_MAX_EVENTS];
    struct bperf_counter counters[BPERF_MAX_EVENTS];
    struct throttling throttlings[RECENT_THROTTLINGS]; // by pelt, modulo their number
} __attribute__((aligned(64)));

// Of the bounce_buffers trie. All of an index's bits count.
struct bounce_key {
    __u32 prefix_bits;
    __u32 index; // cpu * BOUNCES_PER_CPU + its user
};

struct bounce_buffer {
    __u8 bytes[COPY_STEP];
};

struct address_range {
    __u64 start;
    __u64 end;
};

enum capture_type {
    CAPTURE_ENDED_WAIT,
    CAPTURE_OPEN_WAIT, // only span.start_ns is set
    CAPTURE_WAKER,     // the stacks of whoever ends the wait that began at span.start_ns
    CAPTURE_COMMAND,   // ends after the command line
};

// In a capture, for a state that ps shows as D.
#define LETTER_FROZEN 'F'

enum capture_flag {
    CAPTURE_HAS_USER = 1,
    CAPTURE_USER_UNREADABLE = 2, // it has user frames, but they could not be copied
    CAPTURE_MAP_LOCKED = 4,      // reading its memory map would block
    CAPTURE_IN_IOWAIT = 8,
    CAPTURE_KERNEL_THREAD = 16,
    CAPTURE_ON_IDLE_CPU = 32,
    CAPTURE_BY_INTERRUPT = 64, // whose frames lie on top of the wait's
    CAPTURE_LEFT_UNREAD = 128, // user space has to read the thread's memory: see `unread`
    CAPTURE_HAS_PYTHON = 256,
    CAPTURE_HAS_FAR = 512,
    CAPTURE_HAS_RED_ZONE = 1024,
    CAPTURE_NAMES_KERNEL = 2048, // it has kernel_names, which user space reads from /proc
    CAPTURE_STILL_WAITED = 4096, // a sample of a wait that had not in fact ended
};

// Where a system call's arguments name what it waits on. User space fills in the table.
enum call_operand {
    OPERAND_NONE,
    OPERAND_DESCRIPTOR,
    OPERAND_POLL_ARRAY, // if it has only one entry
    OPERAND_FUTEX,
};

struct task_name {
    __u32 slot;
    __u32 generation;
    __s32 pid;
    __s32 tid;
    char comm[COMM_BYTES];
};

// The system call that a thread is in, and what it waits on.
struct call {
    __s32 number;    // negative outside one
    __u16 file_mode; // as in stat; 0 if no file was found
    __u8 has_file;
    __u8 has_futex_words;
    __u8 is_32_bit;
    __u8 has_packed_arguments; // arguments[1] points to them, as for i386's socketcall()
    __u64 arguments[4];
    __u64 file_inode;
    __u32 futex_words[5]; // as far as glibc's mutex has its kind
    struct socket_ends socket;
    struct reversed_path path; // of a file, or of a unix socket
};

struct preemptor {
    struct task_name name;
    __u64 ns;
};

// Who had the CPU while a thread was queued.
struct preemptor_list {
    __u64 covered_ns; // the part of that time for which they, and idleness, account
    __u32 count;
    struct preemptor entries[RECENT_TIMESLICES];
};

struct user_range {
    __u64 address;
    __u64 bytes;
};

// What an iterator that may not sleep would have copied.
struct unread_memory {
    struct user_range command;
    struct user_range stack;
};

// What may go with the copy of a stack.
union stack_sequel {
    struct python_stack python;
    struct far_stack far;
};

// A record of the stack ring. It ends after stack_bytes of `stack`, or with CAPTURE_HAS_PYTHON or
// CAPTURE_HAS_FAR after the sequel that follows them, at a multiple of 8.
struct capture {
    struct booked_wait wait;
    __u64 time_ns;
    __u32 generation;      // of the waiting thread
    struct task_name task; // whose stacks these are
    __s32 own_tid;         // of the waiting thread
    __u8 type;
    char letter;
    __u16 flags;
    __u16 command_bytes;
    __u32 argument_bytes; // of those; the rest is the environment, into which a title may run
    __u64 argument_address;
    char command[COMMAND_LINE_BYTES];
    struct unread_memory unread;

    struct call call;
    __u32 place;                   // of an ended wait, as in struct routine_setting
    struct routine_wait last_wait; // of a waker
    struct socket_evidence sockets;
    struct limit_evidence limits;
    struct awaited_list awaited;
    __u64 asleep_ns; // of an open wait, by the scheduler's clock; 0 if the kernel does not tell
    struct reversed_path throttled_by;
    struct preemptor_list preemptors;
    __u16 kernel_frames;
    __u32 stack_bytes;
    // Innermost first. Each name ends in a line feed.
    union {
        __u64 kernel[CAPTURE_KERNEL_FRAMES];
        char kernel_names[CAPTURE_KERNEL_FRAMES * sizeof(__u64)];
    };
    // The iterator's frames leave out the scheduler's functions, but its stack's first words hold
    // their return addresses.
    __u64 scheduler_words[CAPTURE_SCHEDULER_WORDS];
    __u64 registers[CAPTURE_REGISTER_WORDS];
    __u8 red_zone[RED_ZONE_BYTES];
    __u8 stack[CAPTURE_STACK_BYTES + sizeof(union stack_sequel)];
};

static inline __u64 capture_sequel_offset(__u64 stack_bytes)
{
    __u64 offset = (stack_bytes + 7) & ~7ULL;

    // The verifier must see the bound on the very register that is used.
    __asm__ volatile("" : "+r"(offset));
    return offset < CAPTURE_STACK_BYTES ? offset : CAPTURE_STACK_BYTES;
}

static inline const union stack_sequel *capture_sequel_of(const struct capture *capture)
{
    return (const void *)(capture->stack + capture_sequel_offset(capture->stack_bytes));
}

enum notice_type {
    NOTICE_CGROUP,     // a group that has not been named before
    NOTICE_MOVE,       // a thread or a process was moved to another group
    NOTICE_CHECKPOINT, // a thread's state before its first event after a move
    NOTICE_LAUNCH,     // a checkpoint at the command's exec
    NOTICE_DEATHS,     // many records are waiting to be freed
    NOTICE_OOM,        // the OOM killer chose a thread's process, for a cgroup's limit
    NOTICE_WRAP,       // one of a thread's counts of lengths has gone back to 0
};

struct cgroup_notice {
    __u64 parent_id;
    char name[CGROUP_NAME_BYTES];
};

struct move_notice {
    __u64 process_key; // 0 if only the one thread moved
};

struct checkpoint_notice {
    struct thread_state state;
    struct bperf_count counts[BPERF_MAX_EVENTS];
};

struct oom_notice {
    __u64 limit_pages;
    __u8 is_v1;
    __u8 with_swap; // v1's limit on memory and swap together
    struct reversed_path cgroup;
};

// A record of the notice ring.
struct notice {
    __u32 type;
    __u32 slot;
    __u32 generation;
    __u32 cuts;
    __u64 time_ns;
    __u64 cgroup_id;
    union {
        struct cgroup_notice cgroup;
        struct move_notice move;
        struct checkpoint_notice checkpoint;
        struct oom_notice oom;
        __u32 wrapped; // an index of `lengths`
    };
};
