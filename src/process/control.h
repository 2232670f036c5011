// SPDX-License-Identifier: GPL-2.0-or-later
// Sends a signal or changes a nice value, with only the invoking user's own rights, and never to
// another process that has the pid by now.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct control_target {
    pid_t pid;
    pid_t tid; // 0 for all of its threads
    uint64_t started_realtime_ns;
};

// `typed` is a name or a number, as kill takes it.
int control_signal(struct control_target target, const char *typed, struct error *error);
// `typed` is a difference, such as +5.
int control_renice(struct control_target target, const char *typed, struct error *error);
