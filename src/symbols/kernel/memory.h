// SPDX-License-Identifier: GPL-2.0-or-later
// Copies bytes of the running kernel. The caller makes sure that they are a function's text. For
// the stacks thread.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

// From /proc/kcore, or else through a BPF program that lasts for this one call.
int kernel_memory_read(uint64_t address, uint8_t *out, size_t size, struct error *error);
