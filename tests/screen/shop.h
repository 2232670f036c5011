// SPDX-License-Identifier: GPL-2.0-or-later
// A small machine with something of everything, for the tests of tables and screens.
#pragma once

#include "base/clock.h"
#include "tests/unit/fake.h"

#define SHOP_EVENTS "cycles,instructions"

// Begins a second with orders (4121, three threads, /shop/web), redis-server (3310, /shop),
// ffmpeg (5007, /batch) and a kernel thread. ffmpeg runs for ffmpeg_ms, and is queued for the rest.
struct interval *shop_begin(struct fake *fake, uint64_t ffmpeg_ms);

// Names that must stay text; NULL past the last.
const char *hostile_name(size_t index);
