// SPDX-License-Identifier: GPL-2.0-or-later
// Reads the short files of /proc, /sys and cgroups.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Ends what it got with a NUL. Returns `out`, which is empty if the file cannot be read.
char *small_file_read(int directory, const char *path, char *out, size_t size);
// The number that follows `label` at the start of the text or of a line; UINT64_MAX if there is
// none.
uint64_t number_after(const char *text, const char *label);
