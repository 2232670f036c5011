// SPDX-License-Identifier: GPL-2.0-or-later
// What every cmocka program includes, and the seeded generator of the property tests.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "model/frame.h"

// Advances *seed. A test starts from a fixed seed, so a failure repeats.
uint64_t random_next(uint64_t *seed);
uint64_t random_below(uint64_t *seed, uint64_t bound);

// A frame that has only a name. It lasts as long as the program.
const struct frame *frame_named(const char *name);
