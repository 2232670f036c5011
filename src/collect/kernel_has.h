// SPDX-License-Identifier: GPL-2.0-or-later
// What the running kernel offers to BPF, found by trying it. For any thread.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

// Whether it has the helper at all, for whichever kind of program.
bool kernel_has_helper(enum bpf_func_id helper, const char *name);
// Whether a tracepoint's program may call the helper.
bool kernel_has_usable_helper(enum bpf_func_id helper);
bool kernel_has_atomics(void);
bool kernel_has_kprobes(void);
// `type` is the tracepoint's name in BTF: btf_trace_NAME.
bool kernel_has_tracepoint(const char *type);
