// SPDX-License-Identifier: GPL-2.0-or-later
// Who woke some threads, or had their CPU, summed by time.
#pragma once

#include "analysis/scope.h"
#include "base/mem.h"

struct peer_query {
    enum peer_role role;
    const struct stack *waited; // only the wakers that ended waits there; NULL for all
    const struct text *object;  // and on that socket or pipe, where that was recorded
    bool by_name;               // threads of one name are one
};

struct peer_sum {
    const struct peer *peer; // its longest part, borrowed from the interval
    uint64_t ns;
    bool estimated;
};

// Free it with VECTOR_FREE().
struct peer_sums {
    struct peer_sum *items; // longest first
    size_t count;
    size_t capacity;
};

struct peer_sums peers_sum(const struct interval *interval, struct scope scope,
                           struct peer_query query);
// The wakers that ended waits at that stack, or for a queued wait the preemptors.
struct peer_sums peers_behind(const struct interval *interval, struct scope scope,
                              const struct cause *cause);

// The same for one thread.
struct peer_sums peers_of_thread(const struct thread *thread, const struct cause *cause);

static inline bool peer_is_interrupt(const struct peer *peer)
{
    return !peer->serial;
}
