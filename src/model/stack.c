// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/stack.h"

#include "base/hash.h"
#include "base/mem.h"

static const struct frame *frame_of(const struct stack_parts *parts, size_t index)
{
    return index < parts->user_count ? parts->user[index]
                                     : parts->kernel[index - parts->user_count];
}

static uint64_t hash_parts(const struct stack_parts *parts, bool by_name)
{
    uint64_t hash = hash_mix(parts->cut + 1, parts->user_count);

    for (size_t i = 0; i < parts->user_count + parts->kernel_count; i++)
        hash = hash_mix(hash, by_name ? frame_of(parts, i)->name->hash : frame_of(parts, i)->hash);
    return hash;
}

static bool is_made_of(const void *value, const void *wanted)
{
    const struct stack *stack = value;
    const struct stack_parts *parts = wanted;

    if (stack->user_count != parts->user_count || stack->kernel_count != parts->kernel_count ||
        stack->cut != parts->cut)
        return false;
    for (size_t i = 0; i < stack_depth(stack); i++)
        if (!frame_equal(stack->frames[i], frame_of(parts, i)))
            return false;
    return true;
}

const struct stack *stack_create(const struct stack_parts *parts)
{
    size_t depth = parts->user_count + parts->kernel_count;
    struct stack *stack = mem_alloc(1, sizeof(*stack) + depth * sizeof(const struct frame *));

    refs_init(&stack->refs);
    stack->user_count = parts->user_count;
    stack->kernel_count = parts->kernel_count;
    stack->cut = parts->cut;
    stack->hash = hash_parts(parts, true);
    stack->address_hash = hash_parts(parts, false);
    for (size_t i = 0; i < depth; i++)
        stack->frames[i] = frame_ref(frame_of(parts, i));
    return stack;
}

const struct stack *stack_create_like(const struct stack *model, const struct frame *const *frames)
{
    return stack_create(&(struct stack_parts){frames, model->user_count, frames + model->user_count,
                                              model->kernel_count, model->cut});
}

const struct stack *stack_common(const struct stack *a, const struct stack *b)
{
    const struct frame *frames[STACK_MAX_FRAMES];
    size_t depth = stack_depth(a);
    bool differs = false;

    for (size_t i = 0; i < depth; i++) {
        struct frame fields = *a->frames[i];

        if (fields.offset == FRAME_SEVERAL_PLACES || frame_equal(a->frames[i], b->frames[i])) {
            frames[i] = frame_ref(a->frames[i]);
            continue;
        }
        fields.offset = FRAME_SEVERAL_PLACES;
        fields.line = 0;
        fields.inlined_call = NULL;
        frames[i] = frame_create(fields);
        differs = true;
    }

    const struct stack *common = differs ? stack_create_like(a, frames) : stack_ref(a);
    for (size_t i = 0; i < depth; i++)
        frame_unref(frames[i]);
    return common;
}

const struct stack *stack_ref(const struct stack *stack)
{
    if (stack)
        refs_take(&stack->refs);
    return stack;
}

void stack_unref(const struct stack *stack)
{
    if (!stack || !refs_drop(&stack->refs))
        return;
    for (size_t i = 0; i < stack_depth(stack); i++)
        frame_unref(stack->frames[i]);
    free((void *)stack);
}

bool stack_equal(const struct stack *a, const struct stack *b)
{
    if (a == b || !a || !b || a->hash != b->hash)
        return a == b;
    if (a->user_count != b->user_count || a->kernel_count != b->kernel_count || a->cut != b->cut)
        return false;
    for (size_t i = 0; i < stack_depth(a); i++)
        if (!text_equal(a->frames[i]->name, b->frames[i]->name))
            return false;
    return true;
}

bool stack_identical(const struct stack *a, const struct stack *b)
{
    if (a == b || !a || !b || a->address_hash != b->address_hash)
        return a == b;
    return is_made_of(a, &(struct stack_parts){b->frames, b->user_count, b->frames + b->user_count,
                                               b->kernel_count, b->cut});
}

const struct stack *stack_intern(struct stack_pool *pool, const struct stack_parts *parts)
{
    const struct stack *stack =
        table_find(&pool->stacks, hash_parts(parts, false), is_made_of, parts);

    if (!stack) {
        stack = stack_create(parts);
        table_add(&pool->stacks, stack->address_hash, (void *)stack);
    }
    return stack;
}

static void release(void *stack)
{
    stack_unref(stack);
}

void stack_pool_sweep(struct stack_pool *pool)
{
    table_sweep_unshared(&pool->stacks, release);
}

void stack_pool_deinit(struct stack_pool *pool)
{
    table_deinit_with(&pool->stacks, release);
}
