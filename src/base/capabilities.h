// SPDX-License-Identifier: GPL-2.0-or-later
// The capabilities of the calling thread. A new thread starts with those of its creator.
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

#define CAPABILITY_BIT(number) (UINT64_C(1) << (number))

struct capabilities {
    uint64_t effective;
    uint64_t permitted;
    uint64_t inheritable;
};

// Empty if the kernel will not say.
struct capabilities capabilities_get(void);
// An ambient capability goes once it is no longer both permitted and inheritable.
int capabilities_set(struct capabilities sets);

static inline bool capability_is_effective(int number)
{
    return capabilities_get().effective & CAPABILITY_BIT(number);
}
