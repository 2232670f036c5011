// SPDX-License-Identifier: GPL-2.0-or-later
// Chains of waits that are being gathered, with each link stored once. It holds its own references.
// All zeros is an empty set.
#pragma once

#include "base/mem.h"
#include "model/interval.h"

struct chain_set {
    VECTOR(struct chain_link) links;
    struct table numbers;  // by the hash of a link
    VECTOR(uint32_t) open; // the numbers of the links that are
    bool overflowed;       // some chains were left out, for MAX_CHAIN_LINKS
};

// Leaves it empty.
void chain_set_deinit(struct chain_set *set);

// Adds the link, or its weight to an equal one. Returns its number, for the `next` of another; 0 if
// the set is full.
uint32_t chain_set_add(struct chain_set *set, const struct chain_link *link);

typedef bool chain_test(const struct chain_link *link, const void *context);

// Adds the chains that begin at the links for which `wanted` holds; for NULL, all.
void chain_set_add_chains(struct chain_set *set, const struct chain_link *links, size_t count,
                          chain_test *wanted, const void *context);
// Adds the chains of the next interval in time. To make room, it drops the lighter of the old ones.
void chain_set_add_interval(struct chain_set *set, const struct interval *interval);
// Makes them the links of an unsealed interval, which borrows from the set until it is sealed.
void chain_set_read(const struct chain_set *set, struct interval *interval);
