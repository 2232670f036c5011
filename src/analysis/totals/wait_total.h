// SPDX-License-Identifier: GPL-2.0-or-later
// The running sum of one thread's waits with equal causes. Their stacks can differ in their
// addresses, and so in their source lines; it keeps the time of each.
#pragma once

#include "base/mem.h"
#include "model/interval.h"

// Past this many, further stacks share one, in which the frames that differ have no place.
#define WAIT_TOTAL_MAX_PLACES 512

struct wait_place {
    const struct stack *stack;
    uint64_t ns;
};

struct wait_total {
    struct wait wait;                 // the time of all, and the first stack
    VECTOR(struct wait_place) places; // the other stacks, with their parts of that time
    struct wait_place rest;
};

// It takes its own references.
struct wait_total *wait_total_create(const struct cause *cause);
void wait_total_destroy(struct wait_total *total);
// `stack` is equal to its own. It counts a new place in *places, and makes none without `has_room`.
void wait_total_add(struct wait_total *total, const struct stack *stack, uint64_t ns, bool has_room,
                    size_t *places);
// As waits side by side, longest first; at most wait_total_count() of them. The one with the stack
// `open` is there even without time, and *open_index is then its index. Returns how many.
size_t wait_total_read(const struct wait_total *total, const struct stack *const *open,
                       struct wait *out, size_t *open_index);

static inline size_t wait_total_count(const struct wait_total *total)
{
    return 1 + total->places.count + (total->rest.stack != NULL);
}
