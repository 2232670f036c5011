// SPDX-License-Identifier: GPL-2.0-or-later
// Names kernel stacks, and makes those from the two ways of taking one alike.
#pragma once

#include "base/text.h"
#include "bpf/shared.h"

struct kernel_stack {
    // Outermost first. The iterator cannot see the scheduler's own functions, so none has them.
    const struct text *frames[CAPTURE_KERNEL_FRAMES];
    size_t count;
};

struct kernel_stacks {
    struct kernel_symbols *symbols;
    bool available;
    const struct text *unresolved;
    struct table cache;
};

void kernel_stacks_init(struct kernel_stacks *stacks);
void kernel_stacks_deinit(struct kernel_stacks *stacks);
// Loads the symbols now, not at the first stack.
void kernel_stacks_warm(struct kernel_stacks *stacks);
// The result lasts until the next call; the names in it, until deinit.
const struct kernel_stack *kernel_stacks_name(struct kernel_stacks *stacks, const __u64 *addresses,
                                              size_t count);
