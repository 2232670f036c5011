// SPDX-License-Identifier: GPL-2.0-or-later
// Says in sentences what a root cause is, and what each thread of a chain does. All of it is
// outside text.
#pragma once

#include "analysis/cause_tree.h"
#include "present/phrase.h"

// Such as "memory.max 24M of /shop".
void explain_limit(struct phrase *phrase, const struct text *limit);

// Such as "nginx (124)", or "shop (12, thread 14)".
void explain_link_name(struct phrase *phrase, const struct chain_link *link);
// Such as "awaits a reply from 127.0.0.1:8080, in checkout".
void explain_link(struct phrase *phrase, const struct chain_link *link);
// The same, of that many threads.
void explain_link_of(struct phrase *phrase, const struct chain_link *link, size_t thread_count);
// What the other side is to this waiter, such as "holds the lock cache_mutex". False if the wait
// says nothing of that.
bool explain_part(struct phrase *phrase, const struct chain_link *waiter);
// Such as "nginx (124)", or "curl (960) and 4 more".
void explain_node_name(struct phrase *phrase, const struct cause_node *node);
// What its threads do, and whether the other side is a guess.
void explain_node(struct phrase *phrase, const struct cause_node *node);

// Such as "49 goroutines wait for a lock, in main.lookup".
void explain_goroutines(struct phrase *phrase, const struct goroutine_group *group);

// One sentence: who or what it is, and what that does.
void explain_root(struct phrase *phrase, const struct root_causes *causes,
                  const struct root_cause *cause);
// That, and a second sentence on how many wait and for how long.
void explain_root_cause(struct phrase *phrase, const struct root_causes *causes,
                        const struct root_cause *cause);
// Such as "14 threads in 4 processes are stalled, for 2 causes."
void explain_root_causes(struct phrase *phrase, const struct root_causes *causes);

// Such as "1 thread" or "12 threads"; `noun` takes an s, or es after one.
void phrase_add_count(struct phrase *phrase, size_t count, const char *noun);
// For a span from /proc that has no cause. That proves little, and queued time never gives one.
void explain_polled_calm(struct phrase *out, const struct interval *interval);
