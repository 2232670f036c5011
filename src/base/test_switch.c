// SPDX-License-Identifier: GPL-2.0-or-later
// Nothing else may be defined here, or the tests' binary would link both versions.
#include "base/test_switch.h"

const char *test_switch_value(enum test_switch which)
{
    (void)which;
    return NULL;
}
