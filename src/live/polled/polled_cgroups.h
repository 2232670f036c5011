// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the cgroup of a process by its path in /proc, and names it as the kernel side would.
#pragma once

#include "base/table.h"
#include "collect/record_source.h"

struct polled_cgroups {
    int mount;            // negative if there is none; ids are then made up from paths
    char *root;           // the group at the mount's top
    char *namespace_root; // as cgroup_mount_namespace_root() gives it
    struct table announced;
    VECTOR(struct notice) notices; // the caller takes them
};

// Returns the id of "/".
uint64_t polled_cgroups_init(struct polled_cgroups *cgroups);
void polled_cgroups_deinit(struct polled_cgroups *cgroups);
// 0 once the process is gone.
uint64_t polled_cgroups_find(struct polled_cgroups *cgroups, int proc, pid_t pid);
void polled_cgroups_forget(struct polled_cgroups *cgroups, uint64_t id);
