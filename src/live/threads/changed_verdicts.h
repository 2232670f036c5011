// SPDX-License-Identifier: GPL-2.0-or-later
// Changes to the verdicts of open waits, which hold only as long as their evidence and so have to
// be taken back. For the totals thread.
#pragma once

#include "live/threads/thread_table.h"

// All zeros is none. Free it with VECTOR_FREE().
struct changed_verdicts {
    struct changed_verdict *items;
    size_t count;
    size_t capacity;
};

// Of the wait that the thread is in, unless that has no stack yet.
void changed_verdicts_change(struct changed_verdicts *changed, struct tracked_thread *thread,
                             enum verdict verdict, enum detail detail);
// Leaves none.
void changed_verdicts_restore(struct changed_verdicts *changed, const struct thread_table *table);
