// SPDX-License-Identifier: GPL-2.0-or-later
// Where in the source a stack's time was spent. A row stands for all stacks of the same functions,
// whose lines may differ.
#pragma once

#include "analysis/scope.h"
#include "base/mem.h"

struct stack_variant {
    const struct stack *stack;
    const struct process *process; // one that has it; may be NULL
    uint64_t ns;
};

typedef VECTOR(struct stack_variant) stack_variants;

// Adds the stacks that are equal to `stack` among the waits with that key. They are borrowed.
void stack_variants_add(stack_variants *variants, const struct interval *interval,
                        struct scope scope, uint64_t key, enum wait_grain grain,
                        const struct stack *stack);

struct frame_place_share {
    const struct frame *frame;
    uint64_t ns;
};

typedef VECTOR(struct frame_place_share) frame_places;

// The different source lines of the variants' frames at that index, most time first. The caller
// frees the vector. Returns the time of all.
uint64_t frame_places_of(const stack_variants *variants, size_t index, frame_places *out);
