// SPDX-License-Identifier: GPL-2.0-or-later
// The rows of a table: an interval's processes, threads, cgroups, CPUs or waits.
//
// Rows borrow from their interval, which must outlive them. All zeros is an empty list.
#pragma once

#include "analysis/cause_tree.h"
#include "analysis/critical_path.h"
#include "analysis/scope.h"
#include "base/mem.h"
#include "model/goroutines.h"
#include "present/stack_line.h"

// -H, --group, --sort, --columns, --lines and --tree, as typed and borrowed. All zeros is the
// default table.
struct table_options {
    bool threads;
    const char *sort;    // a column's name, in any letter case
    const char *columns; // names, separated by commas
    bool group;
    bool with_lines;
    bool tree;
};

static inline bool table_is_tree(const struct table_options *options)
{
    return options->tree && !options->threads && !options->group;
}

// The waits that one row stands for; see wait_sums.h.
struct wait_sum {
    // Of its longest part; without a cgroup or a holder, and never estimated. The object is NULL if
    // the parts differ in it.
    struct cause cause;
    bool estimated; // some part is
    bool notable;   // a stall or a wait for a CPU, and long enough to matter
    uint64_t ns;
    uint64_t felt_ns; // the same, without the queueing of threads to which it does not matter
    uint64_t all_ns;  // of all the waits in its scope
    size_t thread_count;
    const struct process *process; // of its longest part
    bool many_processes;
    const struct thread *oldest; // has been in this wait the longest, and still is; may be NULL

    // Of the lock, at the end of the span. The holder is NULL if it is unknown or not watched.
    pid_t holder_tid;
    const struct process *holder_process;
    const struct thread *holder;
    const struct wait_sum *blocks; // the wait for a lock whose holder waits here; may be NULL

    struct stack_marks marks;
    uint64_t longest_ns;
    uint64_t last_thread_serial; // so that a thread counts once
    bool many_objects;
};

// Plain waiting for work, by threads that hold nobody up.
static inline bool wait_sum_is_idle(const struct wait_sum *sum)
{
    return cause_is_idle(&sum->cause) && !sum->blocks;
}

enum tone {
    TONE_CALM,
    TONE_WAITING,
    TONE_QUEUED,
    TONE_STALLED,
    TONE_DEADLOCKED,
};

enum folded {
    FOLDED_NOT,
    FOLDED_COMMAND, // its key is a process_command_key()
    FOLDED_IDLE,    // its key is a thread_idle_key()
};

struct row {
    uint64_t key;     // the same in every interval
    const char *name; // outside text; NULL if unknown
    const struct interval *interval;
    const struct usage *usage;     // NULL if unknown
    const struct process *process; // of a process or a thread
    const struct thread *thread;
    const struct cgroup *cgroup;     // only of a cgroup's own row
    const char *label;               // that cgroup's unit, container or pod; may be NULL
    const struct group_state *group; // of a cgroup's row, v1 or v2; may be NULL
    const struct cpu *cpu;
    struct wait_sum *wait;
    const struct cause *holds;   // of a thread: another's wait for a lock that it holds
    const struct ending *ending; // of its process, or of the last one that was killed; may be NULL
    const struct root_cause *root_of; // whose root it is; may be NULL
    const struct cause_node *node;    // of a row below a root, in the tree of causes
    const struct stall *stall;        // in the list of stalls
    const struct chain_link *link;    // the thread of that stall which the row is about
    const struct life *life;          // among a command's steps
    const char *why;                  // outside text; NULL until rows_explain()
    struct stall_sum stalls;
    uint64_t branches;     // in a tree: bit N is set if a later sibling follows at depth N + 1
    uint32_t thread_count; // living
    uint32_t ending_count; // of the processes that ended in that way
    uint16_t depth;
    char state; // 0 if it has none
    bool kernel;
    uint8_t tone;   // enum tone, of `why`
    uint8_t folded; // enum folded
    uint8_t grain;  // enum wait_grain, of `wait`
};

struct row_list {
    struct row *items;
    size_t count;
    size_t capacity;
    struct arena arena;               // for what the rows point to and the interval does not hold
    const struct root_causes *causes; // of the interval, to mark roots by; may be NULL
    bool has_whole_names;             // of threads; scripts expect the kernel's
};

// Empties the list, but keeps its room.
void rows_clear(struct row_list *rows);
void rows_deinit(struct row_list *rows);
// A copy that lasts as long as the rows.
const char *rows_keep(struct row_list *rows, const char *string);

// Within a cgroup's scope, these count only the time that was spent there.
void rows_add_processes(struct row_list *rows, const struct interval *interval, struct scope scope);
void rows_add_threads(struct row_list *rows, const struct interval *interval, struct scope scope);
// Each is named by its whole path.
void rows_add_cgroups(struct row_list *rows, const struct interval *interval);
void rows_add_v1_groups(struct row_list *rows, const struct interval *interval);
void rows_add_cpus(struct row_list *rows, const struct interval *interval);
// Makes one row of the processes of each command, with their count.
void rows_fold_commands(struct row_list *rows);
// Makes one row of the threads that idle at each stack. A holder or a root keeps its own.
void rows_fold_idle_threads(struct row_list *rows);
// The rows that -H and --group ask for.
void rows_add_tasks(struct row_list *rows, const struct interval *interval, struct scope scope,
                    const struct table_options *options);

// A row of several threads shows the most active of their states.
void row_add_state(struct row *row, char state);
// The time against which the row's delays are weighed: the span, or its life if that is shorter.
uint64_t row_span_ns(const struct row *row);
// Whether the OOM killer or a crash ended it, which says more than any wait.
static inline bool row_was_struck(const struct row *row)
{
    return row->ending && (row->ending->oom || ending_is_crash(row->ending));
}

// Of a process's own row: its largest group of stalled goroutines, or NULL.
const struct goroutine_group *row_stalled_goroutines(const struct row *row);
// Whether it only waited for work, and held nobody up.
bool row_is_idle(const struct row *row);
// The path of the row's cgroup; NULL if unknown.
const char *row_cgroup_path(const struct row *row);
// `outer`, narrowed to what the row stands for.
struct scope row_scope(const struct row *row, struct scope outer);
// Whether an id of the row is `word`, or one of its names or frames contains it in any letter case.
bool row_matches(const struct row *row, const char *word);
// What to call the row in a title, such as "worker (4125)". It is outside text.
void row_describe(const struct row *row, char *out, size_t size);
