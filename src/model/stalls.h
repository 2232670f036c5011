// SPDX-License-Identifier: GPL-2.0-or-later
// The longest stalls of a span, and the events that they are the victims of.
#pragma once

#include "base/clock.h"
#include "base/mem.h"
#include "model/interval.h"

#define LEAST_STALL_NS NS_PER_MS
// Where room is short, an event keeps only this many victims.
#define SURE_VICTIMS 32
#define MAX_STALL_EVENTS 100 // in a total

static inline int64_t stall_end_ns(const struct stall *stall)
{
    return (int64_t)((uint64_t)stall->victim.since_ns + stall->victim.ns);
}

// The thread that its chain ends at, which may be the victim.
static inline const struct chain_link *stall_root(const struct stall *stall)
{
    return stall->root.thread_serial      ? &stall->root
           : stall->culprit.thread_serial ? &stall->culprit
                                          : &stall->victim;
}

// Whether its length is only the part that was seen.
static inline bool stall_is_longer(const struct stall *stall)
{
    return stall->is_unfinished || !stall->victim.has_since;
}

// Whether `later`, of a later interval, is the same wait.
bool stall_goes_on_in(const struct stall *stall, const struct stall *later);
// For sorting, longest first.
int stall_compare(const void *a, const void *b);
// Equal for the stalls without a culprit that one thing holds up.
uint64_t stall_resource_key(const struct cause *cause, uint64_t process_serial);

// Stalls that overlap in time and have one root or resource.
struct stall_event {
    VECTOR(const struct stall *) stalls; // longest first
    const struct stall *chief;           // the longest that has a culprit, or else the longest
    size_t thread_count;
};

typedef VECTOR(struct stall_event) stall_events;

// The stalls are longest first, and so are the events, which borrow them.
stall_events stall_events_find(const struct stall *stalls, size_t count);
void stall_events_deinit(stall_events *events);

// Those of successive intervals. It holds its own references, and all zeros is empty.
struct stall_list {
    VECTOR(struct stall) all;
    uint64_t floor_ns; // a shorter one has no chance of staying
    size_t tidy_count;
};

void stall_list_deinit(struct stall_list *list);
void stall_list_add_interval(struct stall_list *list, const struct interval *interval);
// Makes them the stalls of an unsealed interval, which borrows from the list until it is sealed.
void stall_list_read(const struct stall_list *list, struct interval *interval);
