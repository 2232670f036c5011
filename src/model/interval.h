// SPDX-License-Identifier: GPL-2.0-or-later
// Everything that is known about one span of time: one refresh, or a total of many.
//
// Every view and format reads this and nothing else. A producer creates an interval, fills it with
// arrays from its arena and with borrowed texts and stacks, and seals it. Sealing takes a reference
// to each text and stack; from then on it is immutable and may cross threads.
//
// Only threads hold measurements. Processes and cgroups are sums of them (see rollup.h), so the
// three cannot disagree. "Offsets" count from the session's start, on the monotonic clock.
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "model/ending.h"
#include "model/machine.h"
#include "model/reason.h"
#include "model/session.h"
#include "model/stack.h"
#include "model/usage.h"

// Why a thread waited, apart from how long. Equal causes of one thread are one struct wait, or in a
// single interval several side by side: one for each stack that is equal but not identical.
struct cause {
    const struct stack *stack; // NULL: time that was lost or never sampled
    const struct text *object; // the lock, file, peer or throttled cgroup
    uint64_t cgroup_id;
    pid_t holder;   // the tid that holds the lock; 0 if unknown
    uint8_t kind;   // enum time_kind
    uint8_t reason; // enum reason
    bool estimated; // scaled up from samples
    bool idle;      // not counted as stalled
    bool unsure;    // with idle: nothing shows that it only waits for work, either
    uint8_t detail; // enum detail
    // The cgroup limit that it met: its setting, such as "memory.max 24M", a tab, and the path.
    const struct text *limit;
};

// A thread's blocked waits add up to its blocked_ns, and its queued ones to its queued_ns.
struct wait {
    struct cause cause;
    uint64_t ns;
    // A stack can become known after its wait began. This much time, which earlier intervals gave
    // to this thread without a stack, belongs here too. A total moves it over, as far as it holds
    // such time, and has none itself. ns may be 0 beside it; a view then skips the wait.
    uint64_t earlier_ns;
    // In a wait without a stack: an estimate of how much of `ns` was stalled, from the thread's
    // recent samples. A total has none, since later samples bring that time as earlier_ns.
    uint64_t likely_stalled_ns;
};

enum peer_role {
    PEER_WAKER,
    PEER_PREEMPTOR,
};

// Who ended a thread's waits, or had the CPU while it was queued. It need not be watched.
struct peer {
    uint64_t serial; // 0 for an interrupt
    pid_t pid;       // 0 for an interrupt, and outside perftop's pid namespace
    pid_t tid;
    const struct text *comm;
    const struct stack *stack;  // the waker's own, at the wake-up
    const struct stack *waited; // the stack of the waits that it ended
    const struct text *object;  // and their socket or pipe, if they had one
    uint64_t ns;
    // A peer is known only when the wait ends. As in struct wait, a total adds this.
    uint64_t earlier_ns;
    uint8_t role; // enum peer_role
    bool estimated;
};

// An interval keeps this many of the waits that ended in it: stalls before idle waits, and then the
// longest. Only waits of at least a quantum are candidates. One whose stack came late is in the
// interval that got the stack.
#define MAX_KEPT_WAITS 128

// One wait as it happened: blocked from start_ns, and queued from woken_ns to end_ns. These are
// offsets, and 0 stands for any time before the session. Its time is in its thread's waits too.
struct kept_wait {
    uint64_t thread_serial;
    uint64_t start_ns;
    uint64_t woken_ns;
    uint64_t end_ns;
    struct cause cause; // of the longer of its two parts, and without a holder
    struct peer other;  // the waker, or the main preemptor, without times; comm is NULL if unknown
};

#define MAX_CHAIN_LINKS 16384 // in one span
#define MAX_CHAIN_LENGTH 16

// One step of a chain of waits: what a thread did, and who could end that. Chains that go on alike
// share their links. The thread need not be watched.
struct chain_link {
    // The other side, as 1 + its index, which is lower than this link's; 0 at the chain's root.
    uint32_t next;
    pid_t pid;
    pid_t tid;
    bool guessed;      // that `next` is the other side
    bool closes_cycle; // a root that itself waits for an earlier link
    bool open;         // it goes on at the end of the span
    bool has_since;    // if not, an open one began before the session
    int64_t since_ns;  // an offset, which may be negative
    uint64_t thread_serial;
    uint64_t process_serial;
    const struct text *comm;
    const struct text *process_comm;
    // Of KIND_RUN if it ran, and REASON_UNKNOWN if nothing is known. It has no cgroup or holder,
    // and is never estimated.
    struct cause cause;
    const struct text *object; // what it waits on here, if that says more than the cause's
    // The thread's stalled time with this cause is shared among its links by these weights. It is
    // 0 in a link that only leads on.
    uint64_t ns;
};

#define MAX_STALLS 1024 // in one span

// One stall, blocked or queued, as it happened. Its links lead nowhere: `next` is 0 in each.
struct stall {
    // Its since_ns and ns are the stall's start and length. Without has_since, it began before
    // that.
    struct chain_link victim;
    struct chain_link culprit; // the other side; its thread_serial is 0 if none is known
    struct chain_link root;    // likewise, where the chain goes on from the culprit
    uint64_t start_realtime_ns;
    bool is_unfinished; // its end was not seen
};

// The part of a thread's time that it spent in one cgroup.
struct stay {
    uint64_t cgroup_id;
    struct usage usage;
};

struct thread {
    uint64_t serial; // never 0, and never reused within a session
    const struct text *comm;
    uint64_t cgroup_id;            // at the end of the span
    const struct text *name;       // as its runtime knows it; may be NULL
    const struct usage *usage;     // never NULL; threads that slept throughout share one
    const struct latency *latency; // NULL if no wait ended
    const struct wait *waits;      // threads that slept alike may share them
    const struct peer *peers;
    const struct stay *stays; // they add up to usage; none if all of it was in cgroup_id
    uint32_t wait_count;
    uint32_t peer_count;
    uint32_t stay_count;
    // The wait that is still open at the end of the span, as 1 + its index; 0 if there is none.
    uint32_t open_wait;
    // The offset at which that wait began. 0: at or before the session's start.
    uint64_t open_since_ns;
    pid_t tid;
    char state; // as in ps, at the end of the span; 'X' once it has exited
    bool exited;
};

struct process {
    uint64_t serial;        // never 0, and never reused within a session
    uint64_t parent_serial; // of the process that forked it; 0 if unknown
    pid_t pid;
    pid_t ppid;
    uid_t uid; // effective
    bool exited;
    bool kernel;
    // Not 0 in a total's row that stands for this many exited processes of one command. Its pid
    // is 0.
    uint32_t folded_count;
    const struct text *comm;
    const struct text *command_line;
    const struct text *user;
    uint64_t started_realtime_ns;
    struct ending
        ending;         // in a row for many, of the last; it has one only if all were killed alike
    uint64_t rss_bytes; // may be UNKNOWN
    const struct text *v1_groups[V1_HIERARCHIES]; // as a v1_name; NULL for the root, or if unread
    uint64_t cgroup_id;
    const struct thread *threads; // at least one, by rising serial
    size_t thread_count;
};

// NULL while it lives, and if that was not recorded.
static inline const struct ending *process_ending(const struct process *process)
{
    return process->exited && process->ending.realtime_ns ? &process->ending : NULL;
}

struct cgroup {
    uint64_t id;             // the inode of its cgroup2 directory
    uint64_t parent_id;      // 0 for the root
    const struct text *path; // as /proc/PID/cgroup prints it
};

struct cpu {
    uint32_t number;
    // Of watched threads: run_ns, switches and counts. NULL if that is unknown, as after filtering
    // a snapshot.
    const struct usage *usage;
    // Of the whole machine, watched or not. Steal has the grain of a tick. May be UNKNOWN.
    uint64_t busy_ns;
    uint64_t steal_ns;
};

// Thread i waits for lock i, which the next thread holds.
struct deadlock {
    pid_t pid;
    size_t length;
    const pid_t *tids;
    const struct text *const *locks;
};

// The goroutines of one process that were at one stack at the end of a span.
struct goroutine_group {
    pid_t pid;
    uint32_t count;
    // It has no object. An estimate is scaled up from some of them, or is from an earlier refresh.
    struct cause cause;
};

// The passes through a region that ended in a span, each with its whole length.
struct passes {
    uint64_t count;
    uint64_t abandoned; // entries that met no exit; they add to nothing else
    uint64_t wall_ns;
    uint64_t probes_ns; // an estimate of the part of wall_ns that the probes took; may be UNKNOWN
    struct usage usage;
    struct histogram lengths; // of wall time
};

struct region_thread {
    uint64_t serial; // 0 in a total's row for threads that it no longer lists
    pid_t pid;
    pid_t tid;
    const struct text *comm;
    struct passes passes;
};

// The code between two probes. Every interval of a session has the same ones, in the same order.
struct region {
    const struct text *name;             // as the user gave it
    struct passes passes;                // the sum of its threads'
    const struct region_thread *threads; // those that passed, by rising serial
    size_t thread_count;
};

struct losses {
    uint64_t stacks;  // due, but not delivered
    uint64_t threads; // not watched, because the table was full
    uint64_t events;  // scheduler, cgroup or mapping events that were missed
};

struct interval {
    struct refs refs;
    struct arena arena;
    const struct session *session;

    uint64_t start_ns; // an offset
    uint64_t elapsed_ns;
    uint64_t end_realtime_ns;
    struct losses lost;
    uint64_t self_ns;  // perftop's own CPU time; may be UNKNOWN
    uint64_t hooks_ns; // an estimate of the time in its kernel hooks; may be UNKNOWN
    pid_t command_pid; // of the command that perftop ran; 0 for none
    struct machine_figures machine;

    const struct text *filter;       // in words, such as "cgroup /shop"; NULL for none
    const struct text *const *notes; // what is unavailable and why, a line each
    size_t note_count;

    const struct cpu *cpus; // the online ones, by rising number
    size_t cpu_count;
    const struct cgroup *cgroups; // each one that is referred to, and its ancestors, by rising id
    size_t cgroup_count;
    const struct group_state *groups; // by rising id; none unless an output shows them
    size_t group_count;
    const struct process *processes; // by rising serial
    size_t process_count;
    const struct deadlock *deadlocks;
    size_t deadlock_count;
    const struct region *regions;
    size_t region_count;
    const struct kept_wait *kept_waits; // by rising end; a total has none
    size_t kept_wait_count;
    const struct chain_link *links; // of the stalled waits whose other side was found
    size_t link_count;
    const struct stall *stalls; // the longest, longest first
    size_t stall_count;
    const struct goroutine_group *goroutines; // each process's together, stalls first
    size_t goroutine_group_count;
};

// The caller owns one reference, and must seal the interval before dropping it.
struct interval *interval_create(const struct session *session);
const struct interval *interval_seal(struct interval *interval);
const struct interval *interval_ref(const struct interval *interval);
void interval_unref(const struct interval *interval);

// NULL if it has none with that id.
const struct cgroup *interval_find_cgroup(const struct interval *interval, uint64_t id);
const struct group_state *interval_find_group(const struct interval *interval, uint64_t id);

bool cause_equal(const struct cause *a, const struct cause *b);
uint64_t cause_hash(const struct cause *cause);
// The time of this wait of the thread's, and of those beside it that have an equal cause.
uint64_t thread_cause_ns(const struct thread *thread, const struct wait *wait);
static inline enum verdict cause_verdict(const struct cause *cause)
{
    if (!cause->idle)
        return VERDICT_STALLED;
    return cause->unsure ? VERDICT_UNSURE : VERDICT_IDLE;
}

static inline void cause_set_verdict(struct cause *cause, enum verdict verdict)
{
    cause->idle = verdict != VERDICT_STALLED;
    cause->unsure = verdict == VERDICT_UNSURE;
}

// Whether its reason alone says too little. Profiles and metrics label only such waits with their
// verdict, so that those of an older recording stay as they were.
static inline bool cause_is_qualified(const struct cause *cause)
{
    return cause->unsure || cause->detail;
}

// Its socket or pipe, which tells apart the wakers of waits at one stack; NULL for any other wait.
static inline const struct text *cause_channel(const struct cause *cause)
{
    bool is_channel = cause->reason == REASON_SOCKET || cause->reason == REASON_PIPE;

    return is_channel ? cause->object : NULL;
}

// The two parts of a limit. The path is NULL without one; the setting may be empty.
const char *limit_path(const struct text *limit);
int limit_setting_length(const struct text *limit);
// Its object as it reads after its reason: "[77]" for a pipe's "pipe:[77]". "" for none.
const char *cause_object_name(const struct cause *cause);
// Apart from their time. A thread is known by its serial, and may be renamed.
bool peer_equal(const struct peer *a, const struct peer *b);
uint64_t peer_hash(const struct peer *peer);
// For whoever keeps a cause beyond its interval.
void cause_ref(const struct cause *cause);
void cause_unref(const struct cause *cause);
void chain_link_ref(const struct chain_link *link);
void chain_link_unref(const struct chain_link *link);
void stall_ref(const struct stall *stall);
void stall_unref(const struct stall *stall);
