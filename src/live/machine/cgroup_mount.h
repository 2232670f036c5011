// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the cgroups that a filter names, in the cgroup2 file system. For any one thread.
#pragma once

#include "analysis/cgroup_spec.h"
#include "base/error.h"
#include "base/mem.h"

// All zeros is ready for use. The tree is walked once, and only if a name needs it.
struct cgroup_mount {
    bool walked;
    VECTOR(struct cgroup_candidate) groups;
};

void cgroup_mount_deinit(struct cgroup_mount *mount);
// spec is any form of cgroup_spec.h, or the path of a cgroup2 directory wherever it is mounted.
int cgroup_mount_find(struct cgroup_mount *mount, const char *spec, uint64_t *id,
                      struct error *error);
// As the cgroup's label has it; NULL if the mount does not show that group. It is borrowed.
const char *cgroup_mount_path(struct cgroup_mount *mount, uint64_t id);

// The host's path of the root of perftop's cgroup namespace; empty for the host's own root. NULL
// if paths need no translating, or it cannot be found. The caller frees it, as it does the next.
char *cgroup_mount_namespace_root(void);
// `path` is as /proc/PID/cgroup prints it inside that namespace.
char *cgroup_path_on_host(const char *namespace_root, const char *path);
