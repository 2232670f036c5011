// SPDX-License-Identifier: GPL-2.0-or-later
// The path of a file or a cgroup, as the kernel side writes it down. Part of the contract.
#pragma once

#include <linux/types.h>

#define PATH_BYTES 128 // a component that starts within these is kept
#define PATH_COMPONENT_BYTES 128

// A path's components, innermost first, each ending in NUL.
struct reversed_path {
    __u16 length;
    __u8 whole; // it reaches the root
    char bytes[PATH_BYTES + PATH_COMPONENT_BYTES];
};
