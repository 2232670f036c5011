// SPDX-License-Identifier: GPL-2.0-or-later
// Adds up consecutive intervals into one.
//
// Amounts are summed, and names and states are the latest. Notes and deadlocks are those of any
// interval. Waits and peers come longest first. What is folded at a limit keeps its time, and the
// total's notes say so. Only a wait that is still open has a holder: the latest.
#pragma once

#include "model/interval.h"

// Past this many exited threads, the earliest to exit fold into one thread of their process, with
// tid 0. An exited process with no other thread left folds into its command's row.
#define TOTAL_MAX_EXITED 10000
// Rows of folded processes, by command and user. Further commands share one row.
#define TOTAL_MAX_COMMANDS 1000
// Past this many threads that went without exiting, as by leaving the filter, they fold likewise.
#define TOTAL_MAX_ABSENT 10000
// Past this many cgroups that are no longer listed, the older half folds into their ancestors.
#define TOTAL_MAX_ABSENT_CGROUPS 4096
// Past this many details (see thread_total.h) beside one for each thread, the shorter half is
// folded.
#define TOTAL_MAX_DETAILS 131072
// Past this many stacks that differ from another only in their addresses, further ones show no
// line for the frames that differ.
#define TOTAL_MAX_PLACES 65536

struct total;

struct total *total_create(void);
// With these in place of TOTAL_MAX_EXITED and TOTAL_MAX_DETAILS.
struct total *total_create_within(size_t max_exited, size_t max_details);
// Accepts NULL.
void total_destroy(struct total *total);
void total_add(struct total *total, const struct interval *interval);
// Its threads and their details, which is what reading it costs.
size_t total_size(const struct total *total);
// The total so far, which the caller owns; NULL if nothing was added. Adding may go on.
const struct interval *total_interval(struct total *total);

// total_add() in steps, for a caller that knows what changed and so need not visit the rest.
// For each interval: the cgroups, processes and threads that are new or changed, then the span.
void total_add_cgroup(struct total *total, const struct cgroup *cgroup);
// Ignores the process's threads.
void total_add_process(struct total *total, const struct process *process);
void total_add_thread(struct total *total, uint64_t process_serial, const struct thread *thread);
// The thread slept on in its open wait. Call it before that thread is added again.
void total_add_sleep(struct total *total, uint64_t thread_serial, uint64_t ns);
// Ignores the interval's cgroups and processes.
void total_add_span(struct total *total, const struct interval *interval);
// After the span, with the interval's own counts. If it is true, call total_fold_absent().
bool total_has_many_absent(const struct total *total, size_t thread_count, size_t cgroup_count);
// Folds threads and cgroups that the latest interval does not list.
void total_fold_absent(struct total *total, const struct interval *latest);
