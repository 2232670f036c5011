// SPDX-License-Identifier: GPL-2.0-or-later
// The kernel's lists of CPUs, such as "0-3,8". Any thread may call it.
#pragma once

#include <stdbool.h>

#include "base/mem.h"
#include "base/small_file.h"

#define CPUS_ONLINE "/sys/devices/system/cpu/online"
#define CPUS_POSSIBLE "/sys/devices/system/cpu/possible"
#define CPUS_ISOLATED "/sys/devices/system/cpu/isolated"
#define CPUS_NOHZ_FULL "/sys/devices/system/cpu/nohz_full"

#define CPUS_MAX_NUMBER 65535

// In rising order. All zeros is an empty list.
struct cpu_list {
    VECTOR(int) numbers;
};

// Both overwrite the list without freeing it, and leave it empty when they return a negative errno.
// CPUS_NOHZ_FULL gives -ENOENT on a kernel that is built without it.
int cpu_list_read(struct cpu_list *list, const char *path);
int cpu_list_reread(struct cpu_list *list, struct kept_file *file, const char *path);
int cpu_list_parse(struct cpu_list *list, const char *text);
bool cpu_list_contains(const struct cpu_list *list, int cpu);
void cpu_list_deinit(struct cpu_list *list);
