// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/stack_places.h"

static void add_variant(stack_variants *variants, struct stack_variant added)
{
    VECTOR_FOR_EACH (variant, variants) {
        if (stack_identical(variant->stack, added.stack)) {
            variant->ns += added.ns;
            return;
        }
    }
    VECTOR_PUSH(variants, added);
}

void stack_variants_add(stack_variants *variants, const struct interval *interval,
                        struct scope scope, uint64_t key, enum wait_grain grain,
                        const struct stack *stack)
{
    struct scope_walk walk = {.interval = interval, .scope = scope};

    while (stack && scope_next(&walk))
        FOR_EACH (wait, walk.thread->waits, walk.thread->wait_count)
            if (wait->ns && stack_equal(wait->cause.stack, stack) &&
                scope_has_cgroup(&walk, cause_cgroup_id(&wait->cause, walk.thread)) &&
                wait_key(&wait->cause, grain) == key)
                add_variant(variants,
                            (struct stack_variant){wait->cause.stack, walk.process, wait->ns});
}

static bool has_same_source(const struct frame *a, const struct frame *b)
{
    for (; a && b; a = a->inlined_call, b = b->inlined_call)
        if (a->line != b->line || !text_equal(a->file, b->file) || !text_equal(a->name, b->name))
            return false;
    return a == b;
}

static int compare_shares(const void *left, const void *right)
{
    const struct frame_place_share *a = left, *b = right;

    return COMPARE(b->ns, a->ns) ?: COMPARE(a->frame->line, b->frame->line);
}

uint64_t frame_places_of(const stack_variants *variants, size_t index, frame_places *out)
{
    uint64_t all_ns = 0;

    *out = (frame_places){0};
    VECTOR_FOR_EACH (variant, variants) {
        const struct frame *frame = variant->stack->frames[index];
        size_t at = 0;

        while (at < out->count && !has_same_source(out->items[at].frame, frame))
            at++;
        if (at == out->count)
            VECTOR_PUSH(out, (struct frame_place_share){.frame = frame});
        out->items[at].ns += variant->ns;
        all_ns += variant->ns;
    }
    VECTOR_SORT(out, compare_shares);
    return all_ns;
}
