// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the entry of .eh_frame that covers an address. One thread at a time.
#pragma once

#include "base/cursor.h"
#include "base/mem.h"
#include "symbols/elf/layout.h"

// Stands in for a missing .eh_frame_hdr, from the first lookup on. All zeros is a new one.
struct eh_frame_index {
    VECTOR(struct eh_frame_row) rows;
    bool built;
};

struct eh_frame_entry {
    uint64_t start;
    uint64_t size;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    bool is_signal_frame;
    uint8_t pointer_encoding;
    bool has_augmentation;
    struct cursor cie_instructions;
    struct cursor instructions;
    void *records[2]; // what the cursors point into
};

enum eh_frame_result {
    EH_FRAME_FOUND, // the caller calls eh_frame_entry_deinit()
    EH_FRAME_NONE,
    EH_FRAME_BROKEN,
};

enum eh_frame_result eh_frame_find(const struct file *file, const struct elf_layout *layout,
                                   struct eh_frame_index *index, uint64_t address,
                                   struct eh_frame_entry *out);
// Only where the entry's code lies. False if there is none.
bool eh_frame_find_extent(const struct file *file, const struct elf_layout *layout,
                          struct eh_frame_index *index, uint64_t address, uint64_t *start,
                          uint64_t *size);
void eh_frame_entry_deinit(struct eh_frame_entry *entry);
size_t eh_frame_index_bytes(const struct eh_frame_index *index);
void eh_frame_index_deinit(struct eh_frame_index *index);
