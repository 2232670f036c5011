// SPDX-License-Identifier: GPL-2.0-or-later
// CPython's strings, types and attributes, by the minor version.
#pragma once

#include "runtimes/readers/memory.h"

// The caller owns it; NULL if it is empty or no string.
const struct text *cpython_string(struct target_memory *memory, unsigned minor, uint64_t object);
// Such as "_thread.lock"; "" if it is unreadable.
void cpython_type_name(struct target_memory *memory, uint64_t type, char *out, size_t size);
// One of an instance's own, among its first 64. 0 if it has none.
uint64_t cpython_attribute(struct target_memory *memory, unsigned minor, uint64_t object,
                           const char *name);
