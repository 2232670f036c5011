// SPDX-License-Identifier: GPL-2.0-or-later
// The capabilities that a run can do without, and what it then loses.
#pragma once

#include "base/error.h"

enum grant {
    GRANT_PTRACE,
    GRANT_READ_FILES,
    GRANT_NICE,
    GRANT_COUNT,
};

// Returns -EPERM, with what is lost and the remedy, if the calling thread lacks it.
int grant_check(enum grant grant, struct error *error);
