// SPDX-License-Identifier: GPL-2.0-or-later
// One function's entry in .eh_frame or .debug_frame, and either section as a whole. libdw parses
// the records. One thread at a time.
#pragma once

#include "base/cursor.h"
#include "base/mem.h"
#include "symbols/elf/layout.h"

struct cfi_entry {
    uint64_t start;
    uint64_t size;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    bool is_32_bit;
    bool is_signal_frame;
    uint8_t pointer_encoding;
    bool has_augmentation;
    struct cursor cie_instructions;
    struct cursor instructions;
    void *records[2]; // what the cursors point into, unless that is a section
};

// From .eh_frame's two records, which it borrows: the CIE with its length, and what follows the CIE
// pointer in the FDE, which lies at `address`. Set is_32_bit first.
bool cfi_entry_parse(struct cfi_entry *entry, struct cursor cie, struct cursor fde,
                     uint64_t address);
void cfi_entry_deinit(struct cfi_entry *entry);

// A section in memory, with an index. All zeros is one that has not been read.
struct cfi_section {
    uint8_t *bytes;
    size_t size;
    uint64_t address;
    bool is_read;
    bool is_eh_frame;
    bool is_32_bit;
    VECTOR(struct cfi_row) rows;
};

// `part` is ELF_EH_FRAME or ELF_DEBUG_FRAME. A section that is missing or too large has no entries.
void cfi_section_read(struct cfi_section *section, const struct file *file,
                      const struct elf_layout *layout, enum elf_part part);
// The entry borrows from the section.
bool cfi_section_find(const struct cfi_section *section, uint64_t address, struct cfi_entry *out);
size_t cfi_section_bytes(const struct cfi_section *section);
void cfi_section_deinit(struct cfi_section *section);
