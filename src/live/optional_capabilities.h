// SPDX-License-Identifier: GPL-2.0-or-later
// The capabilities that a run can do without, and what it then loses.
#pragma once

#include "base/error.h"

enum optional_capability {
    OPTIONAL_CAP_PTRACE,
    OPTIONAL_CAP_READ_FILES,
    OPTIONAL_CAP_NICE,
    OPTIONAL_CAP_COUNT,
};

// Returns -EPERM, with what is lost and the remedy, if the calling thread lacks it.
int optional_capabilities_check(enum optional_capability which, struct error *error);
