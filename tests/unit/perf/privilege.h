// SPDX-License-Identifier: GPL-2.0-or-later
// For the tests that open perf events.
#pragma once

#include <unistd.h>

#include "tests/unit/unit.h"

static inline void skip_unless_root(void)
{
    if (geteuid() == 0)
        return;
    print_message("skipped: opening perf events for all tasks needs root\n");
    skip();
}
