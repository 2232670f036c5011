// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the other side of a wait, by the evidence that its kind has. For the totals thread.
#pragma once

#include "live/chains/lock_holders.h"
#include "live/chains/servers.h"

// Set the first group, and zero the rest. It lasts as long as the episodes.
struct search {
    struct episodes episodes;
    const struct census *census; // may be NULL

    struct lock_holders lock_holders;
    struct servers servers;
    VECTOR(struct child) children; // by parent
    struct table blockers;         // what was guessed for each kind of PostgreSQL lock
};

void search_deinit(struct search *search);

// `lead` is one of the wait's, or NULL if it has none.
struct other_side search_other_side(struct search *search, const struct episode *waiter,
                                    const struct lead *lead);
// When the waiter asked for what it waits for.
uint64_t search_asked_ns(const struct episode *waiter, const struct lead *lead);
// Whether the peer of an open wait has long left unread what was sent to it.
bool search_is_request_unread(struct search *search, const struct episode *waiter,
                              const struct lead *lead);
