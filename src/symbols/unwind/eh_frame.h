// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the entry of .eh_frame that covers an address. It reads only that entry, where libdw would
// hold the whole section of every library in memory. One thread at a time.
#pragma once

#include "symbols/unwind/cfi_entry.h"

enum eh_frame_result {
    EH_FRAME_FOUND, // the caller calls cfi_entry_deinit()
    EH_FRAME_NONE,
    EH_FRAME_BROKEN,
};

// Without .eh_frame_hdr, the first lookup reads the whole section into `whole`.
enum eh_frame_result eh_frame_find(const struct file *file, const struct elf_layout *layout,
                                   struct cfi_section *whole, uint64_t address,
                                   struct cfi_entry *out);
// Only where the entry's code lies. False if there is none.
bool eh_frame_find_extent(const struct file *file, const struct elf_layout *layout,
                          struct cfi_section *whole, uint64_t address, uint64_t *start,
                          uint64_t *size);
