// SPDX-License-Identifier: GPL-2.0-or-later
// Changes to address spaces, queued in time order until a stack from after them is asked for. For
// the stacks thread.
#pragma once

#include "base/mem.h"
#include "symbols/symbols.h"

// Past this many, the whole queue is replaced by one gap.
#define MAP_CHANGES_MAX 131072

enum map_change_kind {
    MAP_CHANGE_MAP,
    MAP_CHANGE_EXEC,
    MAP_CHANGE_FORK, // of a process if tid is pid, else of a thread
    MAP_CHANGE_EXIT, // of a thread
    MAP_CHANGE_GAP,  // any changes may be missing, from time_ns to until_ns
};

struct map_change {
    enum map_change_kind kind;
    pid_t pid;
    pid_t tid;
    uint64_t time_ns;
    uint64_t arrival; // set by the queue, to keep equal times in order
    union {
        struct mapping mapping;
        struct {
            pid_t pid;
            pid_t tid;
        } parent;
        uint64_t until_ns;
    };
};

// All zeros is an empty queue.
struct map_changes {
    VECTOR(struct map_change) queue;
    size_t first; // those before it have been taken
    bool unsorted;
    uint64_t arrivals;
    uint64_t dropped;
};

// Copies the change and its path.
void map_changes_add(struct map_changes *changes, const struct map_change *change);
void map_changes_add_gap(struct map_changes *changes, uint64_t from_ns, uint64_t until_ns);
// Takes the earliest change, if it is no later than time_ns. Pass it to map_change_deinit().
bool map_changes_take(struct map_changes *changes, uint64_t time_ns, struct map_change *out);
// Those that wait, in no particular order. They last until the queue next changes.
const struct map_change *map_changes_waiting(const struct map_changes *changes, size_t *count);
void map_changes_deinit(struct map_changes *changes);
void map_change_deinit(struct map_change *change);
