// SPDX-License-Identifier: GPL-2.0-or-later
// Lets the live tests force what the kernel at hand would not choose. For any thread.
//
// In the installed binary no switch is ever set. tests/switches/perftop links another
// test_switch_value(), which reads the environment.
#pragma once

#include <stdbool.h>
#include <string.h>

enum test_switch {
    TEST_SWITCH_STACK_HOOK,      // the only stack hook to try
    TEST_SWITCH_LACKS,           // kernel features to do without; docs/kernels.md names them
    TEST_SWITCH_NO_READ_TRIGGER, // 1: a cut does not read the counters
};

// NULL if it is not set.
const char *test_switch_value(enum test_switch which);

static inline bool test_switch_has(enum test_switch which, const char *word)
{
    const char *value = test_switch_value(which);

    return value && strstr(value, word);
}
