// SPDX-License-Identifier: GPL-2.0-or-later
// The kernel side as it is built for raw tracepoints, which needs no BTF in the kernel itself.
// Private to this folder.
#pragma once

#include "collect/programs.h"

// As perftop_bpf__open(): both builds have the same maps, programs and variables.
struct perftop_bpf *raw_hooks_open(const struct kernel_types *types);
// Must come before any other program runs.
int raw_hooks_check_types(const struct programs *programs, struct error *error);
// In place of the iterator over all tasks.
int raw_hooks_enroll_all(const struct programs *programs);
