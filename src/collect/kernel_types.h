// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the description of the running kernel's types: its own BTF, or a file that stands in.
#pragma once

#include <errno.h>
#include <stdbool.h>

#include "base/error.h"

// The status for another kernel's types.
#define KERNEL_TYPES_MISFIT (-ENOEXEC)

struct btf;

// All zeros is the kernel's own, with the hooks that need it.
struct kernel_types {
    bool needs_raw_hooks;
    struct btf *btf; // of a file; NULL for the kernel's own
    int fd;          // of that file, which `path` leads to
    char path[32];
    char *name; // as the user knows it
};

// `given` is the user's file, or NULL. It needs deinit even after a failure.
int kernel_types_init(struct kernel_types *types, const char *given, struct error *error);
void kernel_types_deinit(struct kernel_types *types);
// `type` is the tracepoint's name in BTF: btf_trace_NAME. True if in doubt.
bool kernel_types_have_tracepoint(const struct kernel_types *types, const char *type);
int kernel_types_refuse(const struct kernel_types *types, const char *sign, struct error *error);
// Fails with a remedy if the hooks are raw ones. `what` is as in "regions need".
int kernel_types_require_own(const struct kernel_types *types, const char *what,
                             struct error *error);
