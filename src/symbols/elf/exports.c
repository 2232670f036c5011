// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/elf/exports.h"

#include <libelf.h>
#include <string.h>

#define MAX_CHAIN 64
#define MAX_NAME_BYTES 128

struct gnu_hash_header {
    uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
};

static bool read_if_named(const struct file *file, const struct elf_layout *layout, uint64_t index,
                          const char *name, struct symbol_extent *out)
{
    char found[MAX_NAME_BYTES];
    Elf64_Sym symbol;

    if (!file_read(file, layout->parts[ELF_DYNSYM].offset + index * sizeof(symbol), &symbol,
                   sizeof(symbol)) ||
        symbol.st_shndx == SHN_UNDEF ||
        !file_read_string(file, layout->parts[ELF_DYNSYM_NAMES].offset + symbol.st_name, found,
                          sizeof(found)) ||
        strcmp(found, name) != 0)
        return false;
    *out = (struct symbol_extent){symbol.st_value, symbol.st_size};
    return true;
}

bool elf_find_export(const struct file *file, const struct elf_layout *layout, const char *name,
                     struct symbol_extent *out)
{
    struct elf_range table = layout->parts[ELF_GNU_HASH];
    uint32_t hash = elf_gnu_hash(name), index, other = 0;
    struct gnu_hash_header header;

    if (layout->is_32_bit || table.size < sizeof(header) ||
        !file_read(file, table.offset, &header, sizeof(header)) || !header.bucket_count)
        return false;

    uint64_t buckets = table.offset + sizeof(header) + UINT64_C(8) * header.bloom_words;
    uint64_t chains = buckets + UINT64_C(4) * header.bucket_count;
    if (!file_read(file, buckets + UINT64_C(4) * (hash % header.bucket_count), &index, 4) ||
        index < header.first_symbol)
        return false;
    // The low bit of a hash in the chain marks its end.
    for (int i = 0; i < MAX_CHAIN && !(other & 1); i++, index++) {
        if (!file_read(file, chains + UINT64_C(4) * (index - header.first_symbol), &other, 4))
            return false;
        if ((other | 1) == (hash | 1) && read_if_named(file, layout, index, name, out))
            return true;
    }
    return false;
}
