// SPDX-License-Identifier: GPL-2.0-or-later
// What a capture says of a wait's other side, for the totals thread to follow. Immutable and
// reference-counted.
#pragma once

#include "model/interval.h"
#include "verdicts/judgement.h"

struct lead {
    struct awaited_endpoint endpoint;
    const struct text *address; // if the wait has several, and this is not the one that it names
};

struct leads {
    struct refs refs;
    // The process or thread that it waits to end, in its own pid namespace; 0 for any child.
    pid_t child;
    bool child_is_thread;
    bool may_await_reply; // or else it has subscribed to something
    bool is_event_loop;   // it serves others too
    bool has_several;     // descriptors, of which any may end the wait
    bool is_untimed;      // nothing but the other side ends it
    size_t count;
    struct lead items[];
};

// NULL if the wait has none that is worth following. The caller owns one reference.
const struct leads *leads_create(const struct wait_evidence *evidence,
                                 const struct awaited_list *awaited, const struct cause *cause,
                                 struct text_pool *texts);
// These accept NULL.
const struct leads *leads_ref(const struct leads *leads);
void leads_unref(const struct leads *leads);
