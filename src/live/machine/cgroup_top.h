// SPDX-License-Identifier: GPL-2.0-or-later
// Opens the top of the cgroup2 tree. Whoever has the host's pids gets the host's paths too.
#pragma once

#include <stdbool.h>

#include "base/error.h"

bool has_host_pids(void);
// As in a container that has the host's pids, and a cgroup namespace of its own.
bool cgroup_namespace_hides_host(void);
// A descriptor, or a negative errno. *path is the group at the top; the caller frees it.
int cgroup_top_open(char **path, struct error *error);
