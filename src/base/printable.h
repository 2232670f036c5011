// SPDX-License-Identifier: GPL-2.0-or-later
// Makes outside text safe for a terminal.
//
// Control characters, marks that reorder text, broken UTF-8 and whatever the locale cannot show
// become '?', so the result holds no escape and its width is known.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define UTF8_INVALID UINT32_MAX

// Decodes one character of a NUL-terminated string and steps over it. A byte that starts no valid
// character gives UTF8_INVALID, and is stepped over alone.
uint32_t utf8_next(const char **string);

// Whether a decoded character is safe to pass on, whatever the locale.
bool printable_is_harmless(uint32_t code);
// The next character as it may be shown, and its width in columns: 0, 1 or 2.
uint32_t printable_next(const char **string, int *width);
int printable_width(const char *string);
// Copies what fits both `size` bytes and `max_width` columns. Returns the width copied.
int printable_copy(char *out, size_t size, const char *string, int max_width);
// Writes all of it. Returns its width.
int printable_write(FILE *out, const char *string);
