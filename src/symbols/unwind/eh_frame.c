// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/eh_frame.h"

#include <dwarf.h>

#define MAX_RECORD_BYTES (256 << 10)
#define WORD_BYTES 4

// The start of .eh_frame_hdr, as every linker writes it. Its rows follow.
struct search_header {
    uint8_t version, pointer_encoding, count_encoding, table_encoding;
    uint32_t pointer, count;
};

// Both are relative to the header.
struct search_row {
    int32_t code;
    int32_t entry;
};

// With its length.
static struct cursor load_record(const struct file *file, uint64_t offset, void **buffer)
{
    uint32_t size;

    if (file_read(file, offset, &size, sizeof(size)) && size <= MAX_RECORD_BYTES)
        *buffer = file_read_copy(file, offset, sizeof(size) + size);
    return cursor_over(*buffer, *buffer ? sizeof(size) + size : 0);
}

static bool load_entry(const struct file *file, const struct elf_layout *layout, uint64_t address,
                       struct cfi_entry *entry)
{
    uint64_t offset = elf_layout_offset(layout, address);
    struct cursor fde = load_record(file, offset, &entry->records[0]);

    cursor_take(&fde, WORD_BYTES);

    // lld and mold may put a CIE after its FDE.
    int64_t distance = (int32_t)cursor_u32(&fde);
    return distance &&
           cfi_entry_parse(entry,
                           load_record(file, offset + WORD_BYTES - distance, &entry->records[1]),
                           fde, address + WORD_BYTES + WORD_BYTES);
}

static bool read_header(const struct file *file, struct elf_range range, struct search_header *out)
{
    return range.size >= sizeof(*out) && file_read(file, range.offset, out, sizeof(*out)) &&
           out->version == 1 && (out->pointer_encoding & 7) == DW_EH_PE_udata4 &&
           out->count_encoding == DW_EH_PE_udata4 &&
           out->table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
}

static enum eh_frame_result search(const struct file *file, struct elf_range range, uint64_t count,
                                   uint64_t address, uint64_t *entry_address)
{
    uint64_t low = 0, high = count;

    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        struct search_row row;

        if (!file_read(file, range.offset + sizeof(struct search_header) + middle * sizeof(row),
                       &row, sizeof(row)))
            return EH_FRAME_BROKEN;
        if (range.address + row.code <= address) {
            *entry_address = range.address + row.entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low ? EH_FRAME_FOUND : EH_FRAME_NONE;
}

enum eh_frame_result eh_frame_find(const struct file *file, const struct elf_layout *layout,
                                   struct cfi_section *whole, uint64_t address,
                                   struct cfi_entry *out)
{
    struct elf_range range = layout->parts[ELF_EH_FRAME_HDR];
    struct search_header header;
    uint64_t entry_address = 0;

    if (!read_header(file, range, &header)) {
        if (!whole->is_read)
            cfi_section_read(whole, file, layout, ELF_EH_FRAME);
        return cfi_section_find(whole, address, out) ? EH_FRAME_FOUND : EH_FRAME_NONE;
    }
    enum eh_frame_result result = search(file, range, header.count, address, &entry_address);

    *out = (struct cfi_entry){.is_32_bit = layout->is_32_bit};
    if (result != EH_FRAME_FOUND)
        return result;
    if (!load_entry(file, layout, entry_address, out))
        result = EH_FRAME_BROKEN;
    else if (address - out->start >= out->size)
        result = EH_FRAME_NONE;
    if (result != EH_FRAME_FOUND)
        cfi_entry_deinit(out);
    return result;
}

bool eh_frame_find_extent(const struct file *file, const struct elf_layout *layout,
                          struct cfi_section *whole, uint64_t address, uint64_t *start,
                          uint64_t *size)
{
    struct cfi_entry entry;

    if (eh_frame_find(file, layout, whole, address, &entry) != EH_FRAME_FOUND)
        return false;
    *start = entry.start;
    *size = entry.size;
    cfi_entry_deinit(&entry);
    return true;
}
