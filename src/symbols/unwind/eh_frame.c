// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/eh_frame.h"

#define MAX_RECORD_BYTES (256 << 10)
#define MAX_SCANNED_BYTES (32 << 20)

// DW_EH_PE_*: a format in the low half, and what the value is relative to in the high half.
#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0xf0
#define ENCODING_PC_RELATIVE 0x10
#define ENCODING_UDATA4 0x03
#define ENCODING_SDATA4 0x0b
#define ENCODING_TABLE 0x3b

// As in .eh_frame_hdr: both are relative to the start of the section.
struct eh_frame_row {
    int32_t code;
    int32_t entry;
};

static int64_t read_signed(struct cursor *cursor)
{
    size_t before = cursor->left;
    uint64_t value = cursor_varint(cursor);
    size_t bits = 7 * (before - cursor->left);

    if (bits && bits < 64 && (value >> (bits - 1)))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & ENCODING_FORMAT) {
    case 0x00:
    case 0x04:
    case 0x0c:
        return cursor_u64(cursor);
    case ENCODING_UDATA4:
        return cursor_u32(cursor);
    case ENCODING_SDATA4:
        return (int32_t)cursor_u32(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

static bool parse_augmentation(const char *letters, struct cursor *cursor,
                               struct eh_frame_entry *entry)
{
    uint64_t size = cursor_varint(cursor);
    const void *bytes = cursor_take(cursor, size);
    struct cursor data = cursor_over(bytes, bytes ? size : 0);

    for (; *letters; letters++) {
        if (*letters == 'R')
            entry->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'P')
            read_encoded(&data, cursor_u8(&data));
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'S')
            entry->is_signal_frame = true;
        else if (*letters != 'B' && *letters != 'G') // arm64's signing key, and its tagged stacks
            return false;
    }
    return !data.failed;
}

// `cursor` holds a CIE without its length.
static bool parse_cie(struct cursor cursor, struct eh_frame_entry *entry)
{
    uint32_t id = cursor_u32(&cursor);
    uint8_t version = cursor_u8(&cursor);
    const char *letters = cursor_string(&cursor);

    entry->code_alignment = cursor_varint(&cursor);
    entry->data_alignment = read_signed(&cursor);
    entry->return_column = version == 1 ? cursor_u8(&cursor) : cursor_varint(&cursor);
    entry->has_augmentation = *letters == 'z';
    if (id || (version != 1 && version != 3) || strlen(letters) > 8)
        return false;
    if (*letters && (!entry->has_augmentation || !parse_augmentation(letters + 1, &cursor, entry)))
        return false;
    entry->cie_instructions = cursor;
    return !cursor.failed;
}

// `cursor` holds what follows the length and the CIE pointer of the FDE at `address`.
static bool parse_fde(struct cursor cursor, uint64_t address, struct eh_frame_entry *entry)
{
    uint8_t base = entry->pointer_encoding & ENCODING_BASE;

    entry->start = read_encoded(&cursor, entry->pointer_encoding) + (base ? address + 8 : 0);
    entry->size = read_encoded(&cursor, entry->pointer_encoding);
    if (entry->has_augmentation)
        cursor_take(&cursor, cursor_varint(&cursor));
    entry->instructions = cursor;
    return !cursor.failed && (!base || base == ENCODING_PC_RELATIVE);
}

static struct cursor load_record(const struct file *file, uint64_t offset, void **buffer)
{
    uint32_t size;

    if (file_read(file, offset, &size, sizeof(size)) && size <= MAX_RECORD_BYTES)
        *buffer = file_read_copy(file, offset + sizeof(size), size);
    return cursor_over(*buffer, *buffer ? size : 0);
}

static bool load_entry(const struct file *file, const struct elf_layout *layout, uint64_t address,
                       struct eh_frame_entry *entry)
{
    uint64_t offset = elf_layout_offset(layout, address);
    struct cursor fde = load_record(file, offset, &entry->records[0]);
    // lld and mold may put a CIE after its FDE.
    int64_t distance = (int32_t)cursor_u32(&fde);

    return distance &&
           parse_cie(load_record(file, offset + 4 - distance, &entry->records[1]), entry) &&
           parse_fde(fde, address, entry);
}

static struct cursor take_record(struct cursor *section)
{
    uint32_t size = cursor_u32(section);
    const void *bytes = cursor_take(section, size);

    return cursor_over(bytes, bytes ? size : 0);
}

static int compare_rows(const void *a, const void *b)
{
    return COMPARE(((const struct eh_frame_row *)a)->code, ((const struct eh_frame_row *)b)->code);
}

static void build_index(const struct file *file, struct elf_range range,
                        struct eh_frame_index *index)
{
    uint8_t *bytes =
        range.size <= MAX_SCANNED_BYTES ? file_read_copy(file, range.offset, range.size) : NULL;
    struct cursor section = cursor_over(bytes, bytes ? range.size : 0);

    while (section.left) {
        size_t at = range.size - section.left;
        struct cursor fde = take_record(&section);
        uint32_t distance = cursor_u32(&fde);
        struct eh_frame_entry entry = {0};

        if (!distance || distance > at + 4)
            continue;
        size_t cie_at = at + 4 - distance;
        struct cursor cie = cursor_over(bytes + cie_at, range.size - cie_at);

        if (parse_cie(take_record(&cie), &entry) && parse_fde(fde, range.address + at, &entry) &&
            entry.size)
            VECTOR_PUSH(&index->rows,
                        (struct eh_frame_row){(int32_t)(entry.start - range.address), (int32_t)at});
    }
    VECTOR_SORT(&index->rows, compare_rows);
    index->built = true;
    free(bytes);
}

// A sorted table of rows, in memory or in the file.
struct search_table {
    const struct eh_frame_row *items;
    uint64_t offset;
    uint64_t count;
    uint64_t base;
};

static bool find_header_rows(const struct file *file, struct elf_range range,
                             struct search_table *rows)
{
    struct {
        uint8_t version, pointer_encoding, count_encoding, table_encoding;
        uint32_t pointer, count;
    } header;

    if (range.size < sizeof(header) || !file_read(file, range.offset, &header, sizeof(header)))
        return false;
    *rows = (struct search_table){NULL, range.offset + sizeof(header), header.count, range.address};
    return header.version == 1 && (header.pointer_encoding & 7) == ENCODING_UDATA4 &&
           header.count_encoding == ENCODING_UDATA4 && header.table_encoding == ENCODING_TABLE;
}

static enum eh_frame_result search(const struct file *file, const struct search_table *rows,
                                   uint64_t address, uint64_t *entry_address)
{
    uint64_t low = 0, high = rows->count;

    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        struct eh_frame_row row;

        if (rows->items)
            row = rows->items[middle];
        else if (!file_read(file, rows->offset + middle * sizeof(row), &row, sizeof(row)))
            return EH_FRAME_BROKEN;
        if (rows->base + row.code <= address) {
            *entry_address = rows->base + row.entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low ? EH_FRAME_FOUND : EH_FRAME_NONE;
}

enum eh_frame_result eh_frame_find(const struct file *file, const struct elf_layout *layout,
                                   struct eh_frame_index *index, uint64_t address,
                                   struct eh_frame_entry *out)
{
    struct elf_range section = layout->parts[ELF_EH_FRAME];
    uint64_t entry_address = 0;
    struct search_table rows;

    if (!find_header_rows(file, layout->parts[ELF_EH_FRAME_HDR], &rows)) {
        if (!index->built)
            build_index(file, section, index);
        rows = (struct search_table){index->rows.items, 0, index->rows.count, section.address};
    }
    enum eh_frame_result result = search(file, &rows, address, &entry_address);

    *out = (struct eh_frame_entry){0};
    if (result != EH_FRAME_FOUND)
        return result;
    if (!load_entry(file, layout, entry_address, out))
        result = EH_FRAME_BROKEN;
    else if (address - out->start >= out->size)
        result = EH_FRAME_NONE;
    if (result != EH_FRAME_FOUND)
        eh_frame_entry_deinit(out);
    return result;
}

void eh_frame_entry_deinit(struct eh_frame_entry *entry)
{
    free(entry->records[0]);
    free(entry->records[1]);
}

size_t eh_frame_index_bytes(const struct eh_frame_index *index)
{
    return index->rows.capacity * sizeof(struct eh_frame_row);
}

void eh_frame_index_deinit(struct eh_frame_index *index)
{
    VECTOR_FREE(&index->rows);
    index->built = false;
}

bool eh_frame_find_extent(const struct file *file, const struct elf_layout *layout,
                          struct eh_frame_index *index, uint64_t address, uint64_t *start,
                          uint64_t *size)
{
    struct eh_frame_entry entry;

    if (eh_frame_find(file, layout, index, address, &entry) != EH_FRAME_FOUND)
        return false;
    *start = entry.start;
    *size = entry.size;
    eh_frame_entry_deinit(&entry);
    return true;
}
