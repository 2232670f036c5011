// SPDX-License-Identifier: GPL-2.0-or-later
// The groups of cgroup v1, which the kernel's hooks do not follow. For any one thread.
#pragma once

#include <sys/types.h>

#include "base/error.h"

// `path` is from the root of its hierarchy, and `directory` is open until this returns.
typedef void v1_visitor(void *context, const char *path, int directory);
typedef void v1_member_visitor(void *context, pid_t pid);

// Where the hierarchy with this controller is mounted; NULL if there is none. The caller frees it.
char *v1_mount_point(const char *controller);
// Visits the group at `path` below `top`, and up to a few thousand groups below that.
void v1_walk(const char *top, const char *path, v1_visitor *visit, void *context);
void v1_visit_members(int directory, v1_member_visitor *visit, void *context);
// For "CONTROLLER:/PATH" or the path of such a directory, sets *directory, which the caller frees.
// For any other form it sets NULL.
int v1_find(const char *spec, char **directory, struct error *error);
