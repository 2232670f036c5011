// SPDX-License-Identifier: GPL-2.0-or-later
// Loads and attaches the kernel side, and owns the handle through which each collection thread
// reads it. Any thread may call the functions that take a const collector.
#pragma once

#include <stdio.h>

#include "collect/capture_source.h"
#include "collect/record_source.h"
#include "perf/event.h"

#define COLLECTOR_MAX_THREADS (4U << 20) // the kernel's own limit on pids

struct collector;

struct collector_options {
    const struct event_list *events;
    const uint8_t *call_operands; // SYSTEM_CALLS of enum call_operand
    uint32_t max_threads;         // 0: follow the machine
    FILE *diagnostics;            // may be NULL
    const char *btf_path;         // likewise
    bool interrupt_isolated;
    bool awaits_launch; // send a NOTICE_LAUNCH when the thread with MARK_COMMAND calls exec
};

int collector_create(const struct collector_options *options, struct collector **out,
                     struct error *error);
void collector_destroy(struct collector *collector);

struct record_source *collector_records(struct collector *collector);
struct capture_source *collector_captures(struct collector *collector);
// For this folder's other BPF objects, which share its maps.
struct programs *collector_programs(struct collector *collector);

// What this kernel lacks, a line each; NULL past the last.
const char *collector_note(const struct collector *collector, size_t index);
// Whether counters that take turns on the PMU can be scaled.
int collector_check_multiplexing(const struct collector *collector, struct error *error);
// Whether a hook takes the stacks of ended waits, and its name.
int collector_check_stack_hook(const struct collector *collector, const char **name,
                               struct error *error);
