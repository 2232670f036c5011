// SPDX-License-Identifier: GPL-2.0-or-later
// Thread records from /proc alone: each cut reads the totals of every thread that the user may
// inspect. What happens between two cuts shows only in those totals.
#pragma once

#include "collect/record_source.h"

struct polled_records;

// What the stacks thread needs to know of a record.
struct polled_wait {
    struct task_name task;
    pid_t own_tid;
    bool is_kernel;
    bool is_blocked;
    uint64_t since_ns;
    uint64_t timeslices; // at that time
    // If it ran in the last interval, the time that it was blocked there; else 0.
    uint64_t sampled_ns;
};

struct polled_process {
    pid_t pid;
    uint64_t key;
};

typedef VECTOR(struct polled_process) polled_process_list;

int polled_records_create(struct polled_records **out, struct error *error);
void polled_records_destroy(struct polled_records *records);
struct record_source *polled_records_source(struct polled_records *records);

// What the last interval lacks, for the totals thread; NULL if nothing. It lasts until the next
// cut.
const char *polled_records_note(const struct polled_records *records);

// Any thread may call these. `proc` is a descriptor of /proc.
int polled_records_proc(const struct polled_records *records);
bool polled_records_read_wait(struct polled_records *records, uint32_t slot,
                              struct polled_wait *out);
// Up to `room` threads that have run of late, beginning after those of the last call.
size_t polled_records_list_active(struct polled_records *records, uint32_t *slots, size_t room);
polled_process_list polled_records_list_processes(struct polled_records *records);
