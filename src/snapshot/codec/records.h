// SPDX-License-Identifier: GPL-2.0-or-later
// The layout of each record in a payload, and the checks of the model's rules, for both directions.
//
// Each function takes a copy that it may overwrite, and leaves its arrays in the coder's arena.
#pragma once

#include "model/interval.h"
#include "snapshot/codec/coder.h"

// Of each of threads, processes and cgroups, in one interval.
#define RECORDS_MAX_ROWS ((size_t)1 << 20)
#define RECORDS_MAX_CGROUP_DEPTH 256

// Its texts are borrowed, in both directions.
void record_session(struct coder *coder, struct session *session);
// All but the times, which come from the block, and the cgroups and processes.
void record_span(struct coder *coder, struct interval *span);

// These leave out the id or serial. Without `described`, a reader keeps what it knew of the row.
void record_cgroup(struct coder *coder, struct cgroup *cgroup);
void record_process(struct coder *coder, struct process *process, bool *described);

struct coded_thread {
    struct thread thread;
    uint64_t process_serial;
    bool described;
};

void record_thread(struct coder *coder, const struct interval *span, struct coded_thread *record);

// Fails the coder if the row counts pass the limit.
void record_check_rows(struct coder *coder, size_t cgroups, size_t processes, size_t threads);
