// SPDX-License-Identifier: GPL-2.0-or-later
// Counts how often the processes of each command were killed, over one interval or many.
#pragma once

#include "base/mem.h"
#include "model/interval.h"

// The kills of one command, of one kind. It holds references to its texts.
struct kill_series {
    const struct text *comm;
    struct ending last;
    uint64_t first_realtime_ns;
    uint64_t count;
};

// All zeros is empty. OOM kills come first, and then the latest.
struct kill_list {
    struct kill_series *items;
    size_t count;
    size_t capacity;
};

void kill_list_add(struct kill_list *kills, const struct interval *interval);
// Drops each series whose last kill came before that time.
void kill_list_forget(struct kill_list *kills, uint64_t realtime_ns);
// Leaves it empty.
void kill_list_deinit(struct kill_list *kills);

// An OOM kill, or kills that come again and again. One `kill -9` of a whole pool is neither.
bool kill_series_is_notable(const struct kill_series *series);
