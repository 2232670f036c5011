// SPDX-License-Identifier: GPL-2.0-or-later
// Makes intervals from scripted records, by the refresher's steps. The test plays the stacks
// thread.
#pragma once

#include "live/threads/live_filter.h"
#include "live/threads/locks.h"
#include "live/threads/users.h"
#include "tests/unit/live/fake_records.h"

struct fake_run {
    struct fake_records records;
    struct event_list events;
    struct thread_table thread_table;
    struct live_filter filter;
    struct locks locks;
    struct users users;
    const struct session *session;
    uint64_t start_ns;
    VECTOR(struct resolved_wait) resolved_waits; // for the next interval
    struct flush_request flush;                  // what the locks asked for at the last one
    const struct interval *interval;             // the last one
};

// cmocka's fixtures. *state is a struct fake_run whose first interval has begun.
int fake_run_setup(void **state);
int fake_run_teardown(void **state);
#define SCRIPTED_TEST(test) cmocka_unit_test_setup_teardown(test, fake_run_setup, fake_run_teardown)

// Forks a thread and switches it in. Returns its slot.
uint32_t fake_run_spawn(struct fake_run *run, uint32_t parent, pid_t pid, pid_t tid);
// Call it straight after a refresh.
void fake_run_watch_pid(struct fake_run *run, pid_t pid, bool children);
// Hands in the wait that the thread is in, with a stack of one frame. The caller may add to it.
struct resolved_wait *fake_run_resolve(struct fake_run *run, uint32_t slot, const char *function);
// Switches a woken thread in, and hands in the wait that this ends.
struct resolved_wait *fake_run_resume(struct fake_run *run, uint32_t slot, const char *function);

// A script may go on between these two, as the kernel does while the records are read.
void fake_run_cut(struct fake_run *run);
const struct interval *fake_run_read(struct fake_run *run);
// Lets that much time pass, and does both.
const struct interval *fake_run_refresh(struct fake_run *run, uint64_t ns);
// In the last interval; NULL if it is not there.
const struct thread *fake_run_thread(const struct fake_run *run, pid_t tid);
