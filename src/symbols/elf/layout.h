// SPDX-License-Identifier: GPL-2.0-or-later
// Where the parts of an ELF file are, read once with libelf. It is plain data, and any of it may be
// a lie: whoever reads a part checks its size and contents. Any thread may call it.
#pragma once

#include "symbols/files/file.h"

#define ELF_MAX_SEGMENTS 16
#define ELF_MAX_BUILD_ID 64

struct elf_range {
    uint64_t address;
    uint64_t offset;
    uint64_t size; // in the file; 0 if there is no such part
};

struct elf_segment {
    struct elf_range range;
    uint64_t memory_size;
    bool executable;
};

enum elf_part {
    ELF_SYMTAB,
    ELF_SYMTAB_NAMES,
    ELF_DYNSYM,
    ELF_DYNSYM_NAMES,
    ELF_GNU_HASH,
    ELF_EH_FRAME_HDR,
    ELF_EH_FRAME,
    ELF_DEBUGLINK,
    ELF_DEBUGDATA,
    ELF_GO_TABLE,
    ELF_GO_MODULE,
    ELF_GO_DATA,
    ELF_TEXT,
    ELF_PLT,
    ELF_SECOND_PLT,
    ELF_GOT_PLT,
    ELF_LAST_PLT, // of IFUNCs
    ELF_PLT_RELOCATIONS,
    ELF_RELOCATIONS,
    ELF_USDT_NOTES,
    ELF_USDT_BASE,
    // Only these may be compressed.
    ELF_DEBUG_FRAME,
    ELF_DEBUG_LINE,
    ELF_PARTS,
};

struct elf_layout {
    uint64_t entry;
    uint16_t machine;
    bool is_32_bit;
    bool has_compressed_frames;
    struct elf_segment segments[ELF_MAX_SEGMENTS];
    size_t segment_count;
    struct elf_range parts[ELF_PARTS];
    uint8_t build_id[ELF_MAX_BUILD_ID];
    size_t build_id_size;
    bool has_glibc_tag; // the ABI note of glibc itself, and of each program that is linked with it
};

// False unless it is an ELF file for this machine, or on x86-64 for i386.
bool elf_layout_read(const struct file *file, struct elf_layout *layout);
// For any little-endian machine.
bool elf_layout_read_any(const struct file *file, struct elf_layout *layout);
// A part's contents, which the caller frees. NULL and a size of 0 if they are missing or too large.
void *elf_layout_load(const struct file *file, const struct elf_layout *layout, enum elf_part part,
                      size_t max_size, size_t *size);
// The address of the code at a file offset.
bool elf_layout_code_address(const struct elf_layout *layout, uint64_t offset, uint64_t *address);
// The segment that holds the address once it is loaded, or NULL.
const struct elf_segment *elf_layout_segment(const struct elf_layout *layout, uint64_t address);
// The file offset of an address. If it has none, an offset at which every read fails.
uint64_t elf_layout_offset(const struct elf_layout *layout, uint64_t address);
bool elf_layout_is_in_plt(const struct elf_layout *layout, uint64_t address);
// Also true if neither has one.
bool elf_layout_same_build_id(const struct elf_layout *a, const struct elf_layout *b);
