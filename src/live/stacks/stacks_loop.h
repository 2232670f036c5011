// SPDX-License-Identifier: GPL-2.0-or-later
// What the stacks thread itself runs, and the state that it shares with stacks_thread.c.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "base/channel.h"
#include "live/stacks/budget.h"
#include "live/stacks/stacks_messages.h"
#include "live/stacks/symbolizer.h"

#define STOPPED UINT64_MAX

// A function to annotate.
struct annotation_target {
    uint64_t number;             // rises with each change of the other two
    const struct text *function; // a reference; NULL for none
    pid_t pid;
};

// All that has been asked since the thread last looked.
struct stacks_request {
    uint64_t flush_number; // 0 for no flush
    struct flush_request flush;
    bool changes_sampler;
    struct user_rules user_rules; // references; all zeros changes nothing
    struct sampler *sampler;
    struct annotation_target annotate; // none if its number is 0
};

struct annotation_answer {
    uint64_t target_number;
    const struct annotation *annotation; // a reference
};

struct stacks_thread {
    struct capture_source *captures;
    const struct capture_hook_ops *hooks; // the source's; may be NULL
    pthread_t thread;
    sem_t has_forked;
    atomic_uint_fast64_t progress;
    atomic_bool stopping;
    // Each holds one message, which its sender amends.
    struct channel *requests;    // struct stacks_request
    struct channel *results;     // struct stacks_results; no thread waits for it
    struct channel *flushed;     // uint64_t: the number of the last finished flush, or STOPPED
    struct channel *annotations; // struct annotation_answer

    // The totals thread's.
    uint64_t requested_flush;
    uint64_t acknowledged_flush;

    // For the thread that asks for annotations.
    struct annotation_target asked;
    const struct annotation *annotation;

    // The stacks thread's.
    struct symbolizer symbolizer;
    struct budget budget;
    struct census_keeper census_keeper;
    enum census_need census_need; // of the flush that has been started
    uint64_t interval_ns;
    uint64_t started_flush;
    uint64_t settled_ns; // as of the last drain
    uint64_t finished_flush;
    struct sampler *sampler; // NULL while sampling is off
    struct sampler_losses sampler_losses;
    uint64_t sampling_cpu_ns;
    uint64_t excluded_cpu_ns;      // the totals thread's, for unwatched threads
    uint64_t excluded_mappings_ns; // this thread's, for unwatched processes' mappings
    uint64_t refetched_ns;
    uint64_t refetch_gap_ns;
    uint64_t files_note_hash;
    struct annotation_target annotating;
    bool annotation_is_due; // it is new or out of date, or waits for symbols
};

// `argument` is the struct stacks_thread.
void *stacks_loop_run(void *argument);
// Of perftop and its helper process. Any thread may call it.
uint64_t stacks_loop_self_cpu_ns(const struct stacks_thread *stacks);
