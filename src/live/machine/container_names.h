// SPDX-License-Identifier: GPL-2.0-or-later
// The names of containers and pods, from the files that Docker, Podman and the kubelet keep on the
// host. No runtime is asked.
#pragma once

#include "base/text.h"

// Such as "shop-db" or "prod/checkout-7d4b/app", for the last directory of a cgroup's path. It is
// outside text. NULL if no file gives it; else the caller owns the reference.
const struct text *container_name_find(const char *cgroup_path);
