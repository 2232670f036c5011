// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/cfi_entry.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define MAX_SECTION_BYTES (32 << 20)
#define MAX_AUGMENTATION_LETTERS 8
#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0xf0

struct cfi_row {
    uint64_t start;
    uint64_t offset; // of the FDE
};

// libdw leaves an entry's pointers as they are encoded.
static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding, bool is_32_bit)
{
    switch (encoding & ENCODING_FORMAT) {
    case DW_EH_PE_absptr:
        return cursor_integer(cursor, is_32_bit ? 4 : 8);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (int32_t)cursor_u32(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

// Returns the offset of the next record, or 0 if there is none at `offset`.
static uint64_t read_record(const struct cfi_section *section, uint64_t offset,
                            Dwarf_CFI_Entry *out)
{
    const unsigned char ident[EI_NIDENT] = {
        [EI_CLASS] = section->is_32_bit ? ELFCLASS32 : ELFCLASS64, [EI_DATA] = ELFDATA2LSB};
    Elf_Data data = {.d_buf = section->bytes, .d_size = section->size};
    Dwarf_Off next;

    return offset < section->size &&
                   !dwarf_next_cfi(ident, &data, section->is_eh_frame, offset, &next, out)
               ? next
               : 0;
}

static bool take_cie(struct cfi_entry *entry, const struct cfi_section *section, uint64_t offset)
{
    Dwarf_CFI_Entry record;
    const Dwarf_CIE *cie = &record.cie;

    if (!read_record(section, offset, &record) || !dwarf_cfi_cie_p(&record) ||
        cie->initial_instructions > cie->initial_instructions_end ||
        strlen(cie->augmentation) > MAX_AUGMENTATION_LETTERS)
        return false;
    entry->code_alignment = cie->code_alignment_factor;
    entry->data_alignment = cie->data_alignment_factor;
    entry->return_column = cie->return_address_register;
    entry->cie_instructions = cursor_over(cie->initial_instructions, cie->initial_instructions_end -
                                                                         cie->initial_instructions);
    entry->has_augmentation = *cie->augmentation == 'z';
    if (!entry->has_augmentation)
        return !*cie->augmentation;

    struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            entry->pointer_encoding = cursor_u8(&data);
        else if (*letter == 'P')
            read_encoded(&data, cursor_u8(&data), entry->is_32_bit);
        else if (*letter == 'L')
            cursor_u8(&data);
        else if (*letter == 'S')
            entry->is_signal_frame = true;
        else if (*letter != 'B' && *letter != 'G') // arm64's signing key, and its tagged stacks
            return false;
    }
    return !data.failed;
}

static bool take_fde(struct cfi_entry *entry, struct cursor fde, uint64_t address)
{
    uint8_t base = entry->pointer_encoding & ENCODING_BASE;

    entry->start =
        read_encoded(&fde, entry->pointer_encoding, entry->is_32_bit) + (base ? address : 0);
    entry->size = read_encoded(&fde, entry->pointer_encoding, entry->is_32_bit);
    if (entry->has_augmentation)
        cursor_take(&fde, cursor_varint(&fde));
    entry->instructions = fde;
    return !fde.failed && (!base || base == DW_EH_PE_pcrel);
}

bool cfi_entry_parse(struct cfi_entry *entry, struct cursor cie, struct cursor fde,
                     uint64_t address)
{
    const struct cfi_section alone = {(uint8_t *)cie.at, cie.left, .is_eh_frame = true,
                                      .is_32_bit = entry->is_32_bit};

    return take_cie(entry, &alone, 0) && take_fde(entry, fde, address);
}

void cfi_entry_deinit(struct cfi_entry *entry)
{
    free(entry->records[0]);
    free(entry->records[1]);
}

static bool take_entry(const struct cfi_section *section, const Dwarf_CFI_Entry *record,
                       struct cfi_entry *out)
{
    const Dwarf_FDE *fde = &record->fde;

    *out = (struct cfi_entry){.is_32_bit = section->is_32_bit};
    return !dwarf_cfi_cie_p(record) && take_cie(out, section, fde->CIE_pointer) &&
           take_fde(out, cursor_over(fde->start, fde->end - fde->start),
                    section->address + (fde->start - section->bytes));
}

static int compare_rows(const void *a, const void *b)
{
    return COMPARE(((const struct cfi_row *)a)->start, ((const struct cfi_row *)b)->start);
}

void cfi_section_read(struct cfi_section *section, const struct file *file,
                      const struct elf_layout *layout, enum elf_part part)
{
    Dwarf_CFI_Entry record;
    struct cfi_entry entry;

    *section = (struct cfi_section){.address = layout->parts[part].address,
                                    .is_read = true,
                                    .is_eh_frame = part == ELF_EH_FRAME,
                                    .is_32_bit = layout->is_32_bit};
    section->bytes = elf_layout_load(file, layout, part, MAX_SECTION_BYTES, &section->size);
    // The entries of functions that the linker has dropped start at 0.
    for (uint64_t at = 0, next; (next = read_record(section, at, &record)); at = next)
        if (take_entry(section, &record, &entry) && entry.start && entry.size)
            VECTOR_PUSH(&section->rows, (struct cfi_row){entry.start, at});
    VECTOR_SORT(&section->rows, compare_rows);
}

bool cfi_section_find(const struct cfi_section *section, uint64_t address, struct cfi_entry *out)
{
    size_t count = COUNT_UP_TO(section->rows.items, section->rows.count, start, address);
    Dwarf_CFI_Entry record;

    return count && read_record(section, section->rows.items[count - 1].offset, &record) &&
           take_entry(section, &record, out) && address - out->start < out->size;
}

size_t cfi_section_bytes(const struct cfi_section *section)
{
    return section->size + section->rows.capacity * sizeof(struct cfi_row);
}

void cfi_section_deinit(struct cfi_section *section)
{
    free(section->bytes);
    VECTOR_FREE(&section->rows);
    *section = (struct cfi_section){0};
}
