// SPDX-License-Identifier: GPL-2.0-or-later
// The names of a flight recorder's files: for FILE.ptop, FILE-20260301-140211.ptop.
#pragma once

#include <stdint.h>

// For that moment, in local time, and not yet taken. The caller frees it.
char *stall_file_name(const char *path, uint64_t realtime_ns);
// Removes the oldest plain files with such names that the invoking user owns, those of earlier runs
// too, until `count` are left. `newest` stays in any case.
void stall_files_prune(const char *path, const char *newest, unsigned count);
