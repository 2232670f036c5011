// SPDX-License-Identifier: GPL-2.0-or-later
// Counter events by perf's names, and opening them on a CPU. Any thread may call it.
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

#define EVENT_LIST_MAX 12
#define EVENT_NAME_MAX 96
#define EVENTS_OF_IO "read-bytes,write-bytes"
#define EVENT_NO_PMU_NOTE "no cycles, instructions or IPC: this machine offers no hardware counters"
#define PMU_ROOT "/sys/bus/event_source/devices"

// Where a count comes from. The kernel's own events for run time and switches would mislead: a
// per-CPU clock is wall time, and context-switches ticks after the hook that reads it.
enum event_origin {
    EVENT_FROM_PERF,
    EVENT_FROM_RUN_TIME,
    EVENT_FROM_SWITCHES,
    EVENT_FROM_READS, // the task's own account of its storage I/O
    EVENT_FROM_WRITES,
};

struct event {
    char name[EVENT_NAME_MAX]; // the usual spelling: "cycles" for "CPU-Cycles"
    enum event_origin origin;
    bool hardware;
    bool names_core_pmu; // so on a hybrid machine, only one kind of core has it
    struct perf_event_attr attr;
};

// Whether the kernel's hooks keep a count of it.
static inline bool event_is_charged(const struct event *event)
{
    return event->origin != EVENT_FROM_RUN_TIME && event->origin != EVENT_FROM_SWITCHES;
}

struct event_list {
    struct event events[EVENT_LIST_MAX];
    size_t count;
    const char *pmu_root; // NULL for PMU_ROOT
};

// Adds a comma-separated list; "none" adds nothing.
int event_list_parse(struct event_list *list, const char *names, struct error *error);
// cycles and instructions; without a PMU, page-faults. Returns whether there is a PMU.
bool event_list_default(struct event_list *list);
// Opens it for all tasks on one CPU, counting and close-on-exec. Returns the descriptor, or a
// negative errno: -ENODEV if the CPU is offline, -EOPNOTSUPP if the machine lacks the event.
int event_open(const struct event *event, int cpu, struct error *error);

// The type of this CPU's own PMU on a hybrid machine; 0 where all cores are alike.
uint32_t core_pmu_of(const char *pmu_root, int cpu);
// Directs the event to that PMU. False if it belongs to another kind of core.
bool event_fit_core(struct event *event, uint32_t core_pmu);
// event_open() after event_fit_core(), or else -ENXIO. Prints the attr to diagnostics, unless NULL.
int event_open_on_core(const struct event *event, int cpu, uint32_t core_pmu, FILE *diagnostics,
                       struct error *error);
