// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the cgroup that a user means, among those of the machine or of a snapshot.
//
// The forms: a path as /proc/PID/cgroup prints it, a path under /sys/fs/cgroup or
// /sys/fs/cgroup/unified, id:INODE, unit:NAME, container:PREFIX, and a bare word if only one cgroup
// fits it in any of those ways.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct cgroup_candidate {
    uint64_t id;
    const char *path; // as /proc/PID/cgroup prints it
    bool matched;
};

// Sets `matched` on the cgroup that `spec` names, not on its subtree, and never clears it. Several
// match only if they have one path, as a group that was removed and made again does.
// Fails with -ENOENT if none fits, and with -EINVAL if the form is wrong or several paths fit.
int cgroup_spec_match(const char *spec, struct cgroup_candidate *candidates, size_t count,
                      struct error *error);
