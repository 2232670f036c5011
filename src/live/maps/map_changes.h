// SPDX-License-Identifier: GPL-2.0-or-later
// Changes to address spaces, queued in time order until a stack from after them is asked for.
#pragma once

#include "base/mem.h"
#include "symbols/symbols.h"

// Past this, all that waits is replaced by a gap.
#define CHANGES_MAX 131072

enum change_kind {
    CHANGE_MAP,
    CHANGE_EXEC,
    CHANGE_FORK, // of a process if tid is pid, else of a thread
    CHANGE_EXIT, // of a thread
    CHANGE_GAP,  // any changes may be missing, from time_ns to until_ns
};

struct change {
    enum change_kind kind;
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
struct changes {
    VECTOR(struct change) queue;
    size_t first; // those before it have been taken
    bool unsorted;
    uint64_t arrivals;
    uint64_t dropped;
};

// Copies the change and its path.
void changes_add(struct changes *changes, const struct change *change);
void changes_add_gap(struct changes *changes, uint64_t from_ns, uint64_t until_ns);
// Takes the earliest change, if it is no later than time_ns. Pass it to change_deinit().
bool changes_take(struct changes *changes, uint64_t time_ns, struct change *out);
// Those that wait, in no particular order. They last until the queue next changes.
const struct change *changes_waiting(const struct changes *changes, size_t *count);
void changes_deinit(struct changes *changes);
void change_deinit(struct change *change);
