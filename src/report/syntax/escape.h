// SPDX-License-Identifier: GPL-2.0-or-later
// Outside text for files that other programs read: valid UTF-8 on one line, in any locale.
//
// Control characters, marks that reorder text and broken UTF-8 become '?'.
#pragma once

#include <stdio.h>

// What a format cannot hold as it is. A list of these ends with all zeros.
struct escape {
    char plain;
    const char *escaped;
};

void escape_write(FILE *out, const char *string, const struct escape *escapes);
// Without escapes, and never longer than the string. The caller frees it.
char *escape_clean(const char *string);
