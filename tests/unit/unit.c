// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include "base/hash.h"

uint64_t random_next(uint64_t *seed)
{
    return hash_mix(0x5eed, ++*seed);
}

uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    return random_next(seed) % bound;
}

const struct frame *frame_named(const char *name)
{
    static struct text_pool names;
    static struct frame_pool frames;

    return frame_intern(&frames, (struct frame){.name = text_intern_string(&names, name)});
}
