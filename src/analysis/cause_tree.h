// SPDX-License-Identifier: GPL-2.0-or-later
// One cause as a tree from its root to its victims, in which threads that wait alike are one node.
#pragma once

#include "analysis/root_causes.h"

struct cause_node {
    const struct chain_link *link; // the heaviest
    uint64_t ns;                   // of its own threads' stalls
    uint64_t behind_ns;            // the same, with those of all below it
    size_t thread_count;
    size_t process_count;
    uint64_t key;      // among the nodes of its cause, the same from span to span
    uint64_t branches; // bit N is set if a later sibling follows at depth N + 1
    unsigned depth;    // 1 for those that wait for the root itself
    bool guessed;      // for much of the time behind it
    bool many_objects;
};

// Free it with VECTOR_FREE().
struct cause_tree {
    struct cause_node *items; // each before those below it, heaviest first; without the root
    size_t count;
    size_t capacity;
};

struct cause_tree cause_tree_build(const struct root_causes *causes,
                                   const struct root_cause *cause);
