// SPDX-License-Identifier: GPL-2.0-or-later
// A copy of an interval with other stacks in place of its own.
#pragma once

#include "model/interval.h"

// Called once for each stack, with one process that has it. `process` is NULL if the interval does
// not list that. Returns a reference.
typedef const struct stack *stack_replacer(void *context, const struct stack *stack,
                                           const struct process *process, pid_t pid);

// Waits that have become equal are put side by side. The caller holds the only reference.
const struct interval *interval_restack(const struct interval *interval, stack_replacer *replace,
                                        void *context);
