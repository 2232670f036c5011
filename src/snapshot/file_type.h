// SPDX-License-Identifier: GPL-2.0-or-later
// Tells a snapshot from what is often given in its place: one that is packed, or was copied as
// text. Any thread may call it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

// How much of a file's start these look at.
#define FILE_TYPE_BYTES 65536

// 0 for a snapshot of this version. Otherwise the error says what it is, and what to do.
int file_type_check(const void *start, size_t size, const char *name, struct error *error);
// Whether a CR was put before each LF that had none, which leaves the header as it was.
bool file_type_has_crlf(const void *start, size_t size);
