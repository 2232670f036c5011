// SPDX-License-Identifier: GPL-2.0-or-later
// The reference count of an immutable object that threads share. It starts at 1.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

struct refs {
    atomic_uint count;
};

static inline void refs_init(struct refs *refs)
{
    atomic_init(&refs->count, 1);
}

// These take const: the count is the one part of such an object that changes.
static inline void refs_take(const struct refs *refs)
{
    atomic_fetch_add_explicit((atomic_uint *)&refs->count, 1, memory_order_relaxed);
}

// True if that was the last reference.
static inline bool refs_drop(const struct refs *refs)
{
    return atomic_fetch_sub_explicit((atomic_uint *)&refs->count, 1, memory_order_acq_rel) == 1;
}

static inline bool refs_is_last(const struct refs *refs)
{
    return atomic_load_explicit((atomic_uint *)&refs->count, memory_order_acquire) == 1;
}
