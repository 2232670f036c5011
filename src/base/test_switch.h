// SPDX-License-Identifier: GPL-2.0-or-later
// For tests, which must also exercise the fallbacks that the kernel at hand does not need.
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static inline bool kernel_pretends_to_lack(const char *feature)
{
    const char *features = secure_getenv("PERFTOP_TEST_LACKS");

    return features && strstr(features, feature);
}
