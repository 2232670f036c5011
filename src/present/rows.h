// SPDX-License-Identifier: GPL-2.0-or-later
// The rows of a table: an interval's processes, threads, cgroups, CPUs or waits.
//
// Rows borrow from their interval, which must outlive them. All zeros is an empty list.
#pragma once

#include "analysis/scope.h"
#include "base/mem.h"
#include "present/columns.h"

struct wait_sum;

enum tone {
    TONE_CALM,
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
    const struct cgroup *cgroup; // only of a cgroup's own row
    const char *label;           // that cgroup's unit, container or pod; may be NULL
    const struct cpu *cpu;
    struct wait_sum *wait;
    const struct cause *holds; // of a thread: another's wait for a lock that it holds
    const char *why;           // outside text; NULL until rows_explain()
    struct trouble trouble;
    uint64_t branches;     // in a tree: bit N is set if a later sibling follows at depth N + 1
    uint32_t thread_count; // living
    uint16_t depth;
    char state; // 0 if it has none
    bool kernel;
    uint8_t tone;   // enum tone, of `why`
    uint8_t folded; // enum folded
    uint8_t grain;  // enum wait_grain, of `wait`
};

struct rows {
    struct row *items;
    size_t count;
    size_t capacity;
    struct arena arena; // for what the rows point to and the interval does not hold
};

// Empties the list, but keeps its room.
void rows_clear(struct rows *rows);
void rows_deinit(struct rows *rows);

// Within a cgroup's scope, these count only the time that was spent there.
void rows_add_processes(struct rows *rows, const struct interval *interval, struct scope scope);
void rows_add_threads(struct rows *rows, const struct interval *interval, struct scope scope);
// Each is named by its whole path.
void rows_add_cgroups(struct rows *rows, const struct interval *interval);
void rows_add_cpus(struct rows *rows, const struct interval *interval);
// Makes one row of the processes of each command, with their count.
void rows_fold_commands(struct rows *rows);
// Makes one row of the threads that idle at each stack. A lock's holder keeps its own.
void rows_fold_idle_threads(struct rows *rows);
// The rows that -H and --group ask for.
void rows_add_tasks(struct rows *rows, const struct interval *interval, struct scope scope,
                    const struct table_options *options);

// Amounts fall, and names and ids rise. Unknown values come last either way, and among equal ones
// the busier row comes first.
void rows_sort(struct rows *rows, const struct column *column, bool reverse);
// Puts each of rows_add_cgroups()'s rows below its parent, with its short name. Siblings keep their
// order.
void rows_make_tree(struct rows *rows);

// A row of several threads shows the most active of their states.
void row_add_state(struct row *row, char state);
// The time against which the row's trouble is weighed: the span, or its life if that is shorter.
uint64_t row_span_ns(const struct row *row);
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
