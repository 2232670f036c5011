// SPDX-License-Identifier: GPL-2.0-or-later
// Fetches debug files from the servers in DEBUGINFOD_URLS. For a reader process alone: nothing else
// in perftop uses the network.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef void fetch_progress(uint64_t bytes, uint64_t all_bytes);

// A descriptor, or a negative errno: -ENOENT if no server has it, and -ELIBACC without the library.
int debuginfod_fetch(const uint8_t *build_id, size_t size, fetch_progress *progress);
