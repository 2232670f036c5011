// SPDX-License-Identifier: GPL-2.0-or-later
// Makes one interval after another: cuts the records, updates the thread table, waits for the
// stacks thread, and seals the result.
//
// One thread sets it up, and from refresher_prime() on only the totals thread uses it.
#pragma once

#include "live/chains/chains.h"
#include "live/machine/group_reader.h"
#include "live/machine/machine_reader.h"
#include "live/polled/polled_captures.h"
#include "live/stacks/stacks_thread.h"
#include "live/threads/cpu_rows.h"
#include "live/threads/live_filter.h"
#include "live/threads/locks.h"
#include "live/threads/procfs.h"
#include "live/threads/region_passes.h"
#include "live/threads/sample_router.h"

struct refresher_options {
    bool is_polled;                  // from /proc alone: without counters, regions or a command
    const char *why_polled;          // what the kernel lacks; may be NULL
    bool counts_io;                  // beside the events
    const struct event_list *events; // NULL: the default for this machine
    const struct filter *filter;     // never NULL
    const char *const *regions;      // specs, as typed
    size_t region_count;
    // A child that has not yet called exec. Only it and its descendants are watched, from that exec
    // on; the CPUs' rows include the moment before it. 0 for none.
    pid_t command_pid;
    uint64_t delay_ns;
    // A screen wants its intervals on time, and takes late stacks in a later one.
    bool interactive;
    double cpu_share; // of one CPU, that perftop keeps to by taking fewer stacks; 0 for the default
    bool interrupt_isolated; // read the counters of isolated CPUs at every refresh too
    uint32_t max_threads;    // 0: follow the machine
    const char *btf_path;    // NULL: the kernel's own types, or those in a usual place
    FILE *diagnostics;       // for -v; may be NULL
};

struct refresher {
    struct event_list events;
    struct collector *collector; // NULL if it is polled
    struct polled_records *polled;
    struct capture_source *polled_captures;
    struct record_source *records;
    struct stacks_thread *stacks_thread;
    struct thread_table thread_table;
    struct live_filter live_filter;
    struct cpu_rows cpus;
    struct locks locks;
    struct chains chains;
    struct region_passes *regions; // NULL for none
    struct procfs procfs;
    struct stacks_results results;
    struct sample_router sample_router;
    const struct session *session;
    VECTOR(const struct text *) notes; // those that hold for the whole run
    const char *polled_note;           // so does this, but a screen keeps it in sight

    bool all_have_exited; // of the pids or tids that the filter names

    struct machine_reader machine;
    struct group_reader groups;
    pid_t command_pid;
    uint64_t session_start_ns;
    uint64_t boot_realtime_ns;
    uint64_t next_trim_age_ns;
    size_t turn; // counts refreshes
    // Running totals at the last cut.
    struct losses lost;
    uint64_t hooks_ns;
    uint64_t self_ns;
    uint64_t orphaned_stacks; // named only after their thread's last interval
};

struct refresher_request {
    uint64_t delay_ns;
    uint64_t focus_serial;
    uint64_t patience_ns; // how long stacks may hold the interval up
    bool complete;        // with the stack of every open wait, however long that takes
    bool wants_groups;    // the use, limits and names of cgroups, and those of v1
};

// The refresher needs refresher_deinit() whether this succeeds or not.
int refresher_init(struct refresher *refresher, const struct refresher_options *options,
                   struct error *error);
// refresher_init() does this. A refresher that has no regions may try again before its start.
int refresher_add_regions(struct refresher *refresher, const struct refresher_options *options,
                          struct error *error);
void refresher_deinit(struct refresher *refresher);
// Makes the first cut, and no more, so that a command can start straight after it.
int refresher_start(struct refresher *refresher, struct error *error);
// Reads the state at that cut. Call it before the first refresh.
void refresher_prime(struct refresher *refresher, uint64_t delay_ns);
int refresher_refresh(struct refresher *refresher, const struct refresher_request *request,
                      const struct interval **out, struct error *error);
// Takes the filter over. Call it straight after a refresh.
int refresher_set_filter(struct refresher *refresher, struct live_filter *live_filter,
                         struct error *error);
// Likewise with a sampler; NULL ends sampling.
void refresher_set_sampler(struct refresher *refresher, struct sampler *sampler);
