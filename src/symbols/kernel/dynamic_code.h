// SPDX-License-Identifier: GPL-2.0-or-later
// Kernel code that comes and goes, as perf's ksymbol records announce it: BPF programs, trampolines
// and probes' pages. Each CPU has its own ring, so records may be added in any order. For the
// stacks thread.
#pragma once

#include "base/mem.h"
#include "base/text.h"

#define DYNAMIC_CODE_MAX_RECORDS 8192

struct dynamic_code_record {
    uint64_t time_ns;
    uint64_t start;
    uint64_t size;
    const struct text *name;
    bool is_unload;
};

// All zeros is empty.
struct dynamic_code {
    VECTOR(struct dynamic_code_record) records;
};

// Takes over the reference to the name. At the limit, the older half is forgotten.
void dynamic_code_add(struct dynamic_code *code, struct dynamic_code_record record);
// What lay at the address then: a record with a name, or NULL if none tells of any. It lasts until
// the next change.
const struct dynamic_code_record *dynamic_code_find(const struct dynamic_code *code,
                                                    uint64_t address, uint64_t time_ns);
// Forgets everything.
void dynamic_code_deinit(struct dynamic_code *code);
