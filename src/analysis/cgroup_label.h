// SPDX-License-Identifier: GPL-2.0-or-later
// What a cgroup stands for, read from its path alone: a systemd unit, a container or a pod.
//
// Whoever may make a group chooses its name, so all of this is outside text, and proves nothing.
#pragma once

#include <stdbool.h>

#define CGROUP_NAME_SIZE 256 // a longer name means nothing
#define CGROUP_LABEL_SIZE (2 * CGROUP_NAME_SIZE + 32)

// One directory of a path. A part that it does not name is "".
struct cgroup_name {
    char unit[CGROUP_NAME_SIZE];       // as systemctl prints it
    char plain_unit[CGROUP_NAME_SIZE]; // with escapes such as \x2d decoded
    char container[CGROUP_NAME_SIZE];  // its whole id, or its name
    char pod[CGROUP_NAME_SIZE];
    const char *runtime; // of the container, such as "docker"
    bool has_id;         // the container goes by an id, which may be abbreviated
};

// Of the last directory of the path.
void cgroup_name_init(struct cgroup_name *name, const char *path);

// Such as "unit nginx.service" or "crio 0123456789ab in pod UID": the innermost directory that
// means something, and the pod around it. NULL if none does, or if path is NULL; else `out`.
const char *cgroup_label(const char *path, char out[CGROUP_LABEL_SIZE]);
