// SPDX-License-Identifier: GPL-2.0-or-later
// Listens on every CPU for perf's records of mmap, exec, fork and exit, and queues them as changes.
// Records of the kernel's own code go to its symbols. Wherever one may be missing, there is a gap.
// For the stacks thread.
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "live/maps/map_changes.h"
#include "symbols/kernel/kallsyms.h"

struct sideband;

// `changes` and `kernel`, which may be NULL, are borrowed for the listener's life.
int sideband_create(struct map_changes *changes, struct kernel_symbols *kernel,
                    struct sideband **out, struct error *error);
void sideband_destroy(struct sideband *sideband);
// Prints what the kernel refused, and the attr as opened.
void sideband_describe(const struct sideband *sideband, FILE *out);
// The same one for the listener's life. Polling it clears its readiness.
int sideband_fd(const struct sideband *sideband);
// Queues all that has happened until now.
void sideband_drain(struct sideband *sideband);
// Listens on the CPUs that are online now. If it cannot, all is a gap until a retry succeeds.
void sideband_reopen(struct sideband *sideband);
uint64_t sideband_lost(const struct sideband *sideband);
