// SPDX-License-Identifier: GPL-2.0-or-later
// One function's unwind data, checked and written out afresh as a tiny .eh_frame of its own. For
// the stacks thread.
//
// libunwind trusts what it reads: a register number indexes an array, and an expression can loop
// or divide. It is therefore shown only these copies, never a target's file.
#pragma once

#include "symbols/unwind/cfi_entry.h"

// libunwind sees the bytes at the first address, and the function near the second.
#define CFI_DATA_ADDRESS (UINT64_C(1) << 62)
#define CFI_CODE_ADDRESS (CFI_DATA_ADDRESS + (1 << 24))

struct cfi_program {
    uint64_t pc; // where libunwind sees the instruction in question
    uint8_t return_column;
    bool is_32_bit;
    bool has_expressions;
    bool drops_return_address; // which is how a function says that it is outermost
    size_t size;
    uint8_t bytes[]; // a search table of one row, a CIE and an FDE
};

// For the instruction at `address`. The caller frees it. NULL if the entry is not safe to run.
struct cfi_program *cfi_program_create(const struct cfi_entry *entry, uint64_t address);
