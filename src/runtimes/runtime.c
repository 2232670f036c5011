// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/runtime.h"

const struct runtime *const runtimes[] = {
    &runtime_postgresql, &runtime_cpython, &runtime_hotspot, &runtime_libuv,
    &runtime_nginx,      &runtime_glibc,   &runtime_musl,    NULL,
};
