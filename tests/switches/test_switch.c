// SPDX-License-Identifier: GPL-2.0-or-later
// Takes the place of src/base/test_switch.c in a perftop that is never installed.
#include "base/test_switch.h"

#include <stdlib.h>

const char *test_switch_value(enum test_switch which)
{
    static const char *const variables[] = {
        [TEST_SWITCH_STACK_HOOK] = "PERFTOP_TEST_STACK_HOOK",
        [TEST_SWITCH_LACKS] = "PERFTOP_TEST_LACKS",
        [TEST_SWITCH_NO_READ_TRIGGER] = "PERFTOP_TEST_NO_READ_TRIGGER",
    };

    return getenv(variables[which]);
}
