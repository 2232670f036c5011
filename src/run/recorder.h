// SPDX-License-Identifier: GPL-2.0-or-later
// The flight recorder of --when-stalled: it keeps the recent past in memory, and writes a snapshot
// only around a stall, a deadlock or SIGUSR1. In a run it has a thread of its own.
#pragma once

#include "options/options.h"

struct loop;
struct recorder;

// Checks that its files can be written. It borrows the options.
int recorder_create(const struct options *options, struct recorder **out, struct error *error);
// Its lines go to standard output, or to standard error if that carries a format.
void recorder_attach(struct recorder *recorder, struct loop *loop);
// Accepts NULL.
void recorder_destroy(struct recorder *recorder);
