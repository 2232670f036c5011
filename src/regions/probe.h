// SPDX-License-Identifier: GPL-2.0-or-later
// Turns a region's SPEC into a plan of its uprobes. It reads the target's files directly, on the
// calling thread, and so only at the start of a run.
#pragma once

#include "regions/probe_plan.h"

// Checks only the syntax: FILE:FUNC, FILE:A..B or usdt:FILE:PROVIDER:A..B.
int probe_spec_check(const char *spec, struct error *error);
// The plan needs probe_plan_deinit() whether this succeeds or not.
int probe_plan_init(struct probe_plan *plan, const char *spec, struct probe_targets targets,
                    struct error *error);
