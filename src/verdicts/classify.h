// SPDX-License-Identifier: GPL-2.0-or-later
// Says why a thread was blocked, from the kernel's rules and those of each runtime. Any thread may
// call it. docs/reasons.md is the same in words.
#pragma once

#include "verdicts/judgement.h"

// Never NULL, and lasts for ever.
const struct rule_outcome *classify_blocked(const struct clues *clues);

// Whether an event loop has called it, and so cannot go on. Any wait there is a stall.
bool classify_is_in_callback(const struct stack *stack);
void classify_callback(struct judgement *judgement);
// They overrule every other verdict. Of two that match, the one for the inner frame decides.
void classify_by_user_rules(const struct user_rules *rules, const struct stack *stack,
                            struct judgement *judgement);
// For the kernel stack of a wake-up, outermost first: if an interrupt made it, returns a name for
// that interrupt, and sets *first to its outermost frame. Else NULL.
const char *classify_interrupt(const struct frame *const *frames, size_t count, size_t *first);
