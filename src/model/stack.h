// SPDX-License-Identifier: GPL-2.0-or-later
// A call stack: immutable, reference-counted, and compared by content.
//
// Two stacks are equal if their frames have the same names, and identical if the frames also have
// the same code addresses. Intervals, totals and snapshots keep apart the equal stacks that are
// not identical. Rows add them up, and so do formats unless they show lines.
//
// NULL stands for "no stack", and every function accepts it. Stacks may cross threads; a pool may
// not.
#pragma once

#include "model/frame.h"

#define STACK_MAX_FRAMES 512 // user and kernel together

struct stack {
    struct refs refs;
    uint16_t user_count;
    uint16_t kernel_count;
    bool cut;                     // its outer user frames are missing
    uint64_t hash;                // of the names, so the same for equal stacks
    uint64_t address_hash;        // of the whole frames, so the same for identical ones
    const struct frame *frames[]; // outermost first: the user frames, then the kernel's
};

// What a stack is made from. The frames are borrowed, and never NULL.
struct stack_parts {
    const struct frame *const *user;
    size_t user_count;
    const struct frame *const *kernel;
    size_t kernel_count;
    bool cut;
};

// The caller owns one reference.
const struct stack *stack_create(const struct stack_parts *parts);
// With as many other frames in place of its own.
const struct stack *stack_create_like(const struct stack *model, const struct frame *const *frames);
// Of two equal stacks: one whose frames have a place only where both have the same. A reference.
const struct stack *stack_common(const struct stack *a, const struct stack *b);
const struct stack *stack_ref(const struct stack *stack);
void stack_unref(const struct stack *stack);
bool stack_equal(const struct stack *a, const struct stack *b);
bool stack_identical(const struct stack *a, const struct stack *b);

static inline uint64_t stack_hash(const struct stack *stack)
{
    return stack ? stack->hash : 0;
}

static inline size_t stack_depth(const struct stack *stack)
{
    return stack ? (size_t)stack->user_count + stack->kernel_count : 0;
}

// How many of its frames there are up to the innermost managed one, and with it.
static inline size_t stack_managed_depth(const struct stack *stack)
{
    size_t depth = stack ? stack->user_count : 0;

    while (depth && !frame_is_managed(stack->frames[depth - 1]))
        depth--;
    return depth;
}

// All zeros is an empty pool.
struct stack_pool {
    struct table stacks;
};

// The result is borrowed: it lasts until the next sweep, unless the caller takes a reference.
const struct stack *stack_intern(struct stack_pool *pool, const struct stack_parts *parts);
// Frees the stacks that only the pool still holds.
void stack_pool_sweep(struct stack_pool *pool);
void stack_pool_deinit(struct stack_pool *pool);
