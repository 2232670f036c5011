// SPDX-License-Identifier: GPL-2.0-or-later
// Chooses what stands in for the BPF features that Linux 5.15 or a distribution's build lacks, as
// docs/kernels.md lists them. For the thread that loads the programs.
#pragma once

#include "collect/programs.h"

// Before loading.
void fallbacks_configure(const struct programs *programs);
// After loading: adds a note for each. Returns whether a task iterator can visit a single thread.
bool fallbacks_announce(struct programs *programs);
