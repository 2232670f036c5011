// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/runtime.h"

const struct runtime *const runtimes[] = {
    &runtime_postgresql, &runtime_hotspot, &runtime_node,
    &runtime_cpython,    &runtime_go,      &runtime_nginx,
    &runtime_glibc,      &runtime_musl,    NULL,
};
