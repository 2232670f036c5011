// SPDX-License-Identifier: GPL-2.0-or-later
// Which of CPython's locks a thread waits for, and who holds it.
//
// The GIL and an RLock record their owner. A Lock does not, but a thread that is inside `with
// lock:` keeps that lock's __exit__ on its stack of values.
#pragma once

#include "base/mem.h"
#include "runtimes/readers/cpython_code.h"

struct cpython_hold {
    uint64_t lock;
    pid_t holder;
};

// Set `reader`, `layout` and `codes`, and zero the rest.
struct cpython_locks {
    const struct runtime_reader *reader;
    const struct cpython_layout *layout;
    struct cpython_codes *codes;
    uint64_t gil;       // 0 until it has been found
    struct table tids;  // by thread state
    struct table known; // what is behind a futex, by its address and the waiting instruction
    VECTOR(struct cpython_hold) holds;
    uint64_t holds_read_ns;
};

void cpython_locks_deinit(struct cpython_locks *locks);
// Learns the tid of the reader's present thread, which CPython does not always record.
void cpython_locks_note_thread(struct cpython_locks *locks);
bool cpython_locks_find(struct cpython_locks *locks, struct runtime_lock *out);
bool cpython_locks_has_gil(struct cpython_locks *locks);
