// SPDX-License-Identifier: GPL-2.0-or-later
// What a descriptor is, and who else has it, from /proc alone. For the stacks thread.
#pragma once

#include "collect/census.h"
#include "live/polled/polled_records.h"

enum file_use {
    FILE_READ,
    FILE_WRITTEN,
    FILE_LOCKED,
};

// Fills in the file of the capture's call, and the endpoint that it awaits.
void polled_files_describe(int proc, int descriptor, enum file_use use, struct capture *capture);
// The owners of pipes and of locks on files. Returns as struct census's status.
int polled_files_list_owners(struct polled_records *records, struct census *census);
