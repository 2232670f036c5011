// SPDX-License-Identifier: GPL-2.0-or-later
// Reads the machine's memory, load, pressure, disks and network. For any one thread.
#pragma once

#include "base/table.h"
#include "model/machine.h"

#define MACHINE_FILES 7

// All zeros is ready for use.
struct machine_reader {
    bool has_opened;
    int fds[MACHINE_FILES];
    uint64_t pressure_us[3];
    // By name. Devices come and go, so each has its own baseline.
    struct table disks;
    struct table links;
    unsigned round;
    char *text;
};

void machine_reader_deinit(struct machine_reader *reader);
// The sums are those since the last call. With a NULL `out`, it only takes the baselines.
void machine_reader_take(struct machine_reader *reader, struct machine_figures *out);
