// SPDX-License-Identifier: GPL-2.0-or-later
// Lets the switch hook interrupt its own CPU. BPF has no call for that, but the kernel does it to
// wake the reader of a perf ring. These rings have no reader, and overwrite themselves.
//
// Once the programs are loaded, only the stacks thread uses it.
#pragma once

#include "collect/programs.h"

struct interrupters {
    const struct programs *programs;
    void **rings; // by CPU; NULL until the first is opened
};

// On every online CPU that has none.
int interrupters_open(struct interrupters *interrupters);
// Replaces those that have failed, as one does once its CPU has been offline.
void interrupters_revive(struct interrupters *interrupters);
void interrupters_close(struct interrupters *interrupters);
