// SPDX-License-Identifier: GPL-2.0-or-later
// A child process with known behaviour, for a checkup to watch. Between rounds it waits for a byte.
//
// It is closed to its own user, so reading it takes what another user's process would.
#pragma once

#include <sys/types.h>

#include "base/error.h"

// What follows "usdt:FILE:" in the region that a round passes, where FILE is perftop itself.
#define PATIENT_REGION "perftop:round_begins..round_ends"

struct patient {
    pid_t pid;
    int socket;
};

// Due before perftop has a second thread.
int patient_init(struct patient *patient, struct error *error);
// Returns once it has run, taken page faults and slept.
int patient_do_round(const struct patient *patient, struct error *error);
void patient_deinit(struct patient *patient);
