// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/totals/wait_total.h"

struct wait_total *wait_total_create(const struct cause *cause)
{
    struct wait_total *total = NEW(struct wait_total);

    total->wait.cause = *cause;
    cause_ref(cause);
    return total;
}

void wait_total_destroy(struct wait_total *total)
{
    VECTOR_FOR_EACH (place, &total->places)
        stack_unref(place->stack);
    VECTOR_FREE(&total->places);
    stack_unref(total->rest.stack);
    cause_unref(&total->wait.cause);
    free(total);
}

void wait_total_add(struct wait_total *total, const struct stack *stack, uint64_t ns, bool has_room,
                    size_t *places)
{
    total->wait.ns += ns;
    if (stack == total->wait.cause.stack || stack_identical(stack, total->wait.cause.stack))
        return;
    VECTOR_FOR_EACH (place, &total->places) {
        if (stack_identical(stack, place->stack)) {
            place->ns += ns;
            return;
        }
    }
    if (has_room && total->places.count < WAIT_TOTAL_MAX_PLACES) {
        VECTOR_PUSH(&total->places, (struct wait_place){stack_ref(stack), ns});
        ++*places;
        return;
    }

    const struct stack *before = total->rest.stack;
    total->rest = (struct wait_place){stack_common(before ?: stack, stack), total->rest.ns + ns};
    stack_unref(before);
}

static int compare_longest(const void *left, const void *right)
{
    const struct wait *a = left, *b = right;

    return COMPARE(b->ns, a->ns)
               ?: COMPARE(a->cause.stack->address_hash, b->cause.stack->address_hash);
}

size_t wait_total_read(const struct wait_total *total, const struct stack *const *open,
                       struct wait *out, size_t *open_index)
{
    size_t count = 1, kept = 0;

    out[0] = total->wait;
    for (size_t i = 0; i < total->places.count + (total->rest.stack != NULL); i++) {
        const struct wait_place *place =
            i < total->places.count ? &total->places.items[i] : &total->rest;

        out[count] = (struct wait){total->wait.cause, .ns = place->ns};
        out[count++].cause.stack = place->stack;
        out[0].ns -= place->ns;
    }

    // One that has no place of its own is among the rest, which is last.
    const struct stack *open_stack = out[count - 1].cause.stack;
    for (size_t i = 0; open && i < count; i++)
        if (stack_identical(out[i].cause.stack, *open))
            open_stack = out[i].cause.stack;
    if (count > 1)
        mem_sort(out, count, sizeof(*out), compare_longest);
    for (size_t i = 0; i < count; i++) {
        bool is_open = open && out[i].cause.stack == open_stack;

        if (is_open)
            *open_index = kept;
        if (out[i].ns || is_open)
            out[kept++] = out[i];
    }
    return kept;
}
