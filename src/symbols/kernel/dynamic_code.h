// SPDX-License-Identifier: GPL-2.0-or-later
// Kernel code that comes and goes, as perf's ksymbol records announce it: BPF programs,
// trampolines and probes' pages. Each CPU has its own ring, so records may be added in any order.
#pragma once

#include "base/mem.h"
#include "base/text.h"

#define KERNEL_CODE_MAX_RECORDS 8192

struct kernel_code_record {
    uint64_t time_ns;
    uint64_t start;
    uint64_t size;
    const struct text *name;
    bool is_unload;
};

// All zeros is empty.
struct kernel_code {
    VECTOR(struct kernel_code_record) records;
};

// Takes over the reference to the name. At the limit, the older half is forgotten.
void kernel_code_add(struct kernel_code *code, struct kernel_code_record record);
// What lay at the address then: a record with a name, or NULL if none tells of any. It lasts until
// the next change.
const struct kernel_code_record *kernel_code_find(const struct kernel_code *code, uint64_t address,
                                                  uint64_t time_ns);
// Forgets everything.
void kernel_code_deinit(struct kernel_code *code);
