// SPDX-License-Identifier: GPL-2.0-or-later
// Finds out what works on this machine, by watching a process of its own as any run would. For the
// main thread, which stands in for the totals thread.
#pragma once

#include <stdio.h>

#include "base/error.h"

enum checked_feature {
    FEATURE_PRIVILEGES,
    FEATURE_BTF,
    FEATURE_TIME_SPLIT,
    FEATURE_FINISHED_WAIT_STACKS,
    FEATURE_OPEN_WAIT_STACKS,
    FEATURE_KERNEL_SYMBOLS,
    FEATURE_OTHER_USERS_SYMBOLS,
    FEATURE_CONTAINER_SYMBOLS,
    FEATURE_PRIVATE_SYMBOLS,
    FEATURE_SOFTWARE_COUNTERS,
    FEATURE_HARDWARE_COUNTERS,
    FEATURE_MULTIPLEXING,
    FEATURE_CGROUP_V2,
    FEATURE_SAMPLING,
    FEATURE_REGIONS,
    FEATURE_PRIORITY,
    FEATURE_TERMINAL, // left to the caller
    FEATURE_COUNT,
};

enum check_outcome {
    OUTCOME_UNTRIED, // since watching itself fails
    OUTCOME_WORKS,
    OUTCOME_FAILS,
};

struct check_result {
    enum check_outcome outcome;
    char detail[320];     // how it works; may be empty
    struct error problem; // why it fails
};

struct checks {
    struct check_result of[FEATURE_COUNT];
};

// Call it before perftop has a second thread. Either of the last two may be NULL.
void checks_run(struct checks *checks, const char *btf_path, FILE *diagnostics);
