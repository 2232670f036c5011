// SPDX-License-Identifier: GPL-2.0-or-later
// A child process with known behaviour, for the doctor to watch. Between rounds it waits for a
// byte.
//
// It is not dumpable, so reading it takes the same rights as reading another user's process.
#pragma once

#include <sys/types.h>

#include "base/error.h"

// What follows "usdt:FILE:" in the region that a round passes, where FILE is perftop itself.
#define TEST_PROCESS_REGION "perftop:round_begins..round_ends"

struct test_process {
    pid_t pid;
    int socket;
};

// Call it before perftop has a second thread.
int test_process_init(struct test_process *process, struct error *error);
// Returns once it has run, taken page faults and slept.
int test_process_do_round(const struct test_process *process, struct error *error);
void test_process_deinit(struct test_process *process);
