// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/elf/plt.h"

#include <elf.h>
#include <string.h>

#include "base/mem.h"

#define STUB_BYTES 16
#define SHORT_STUB_BYTES 8
#define JUMP_BYTES 6
// Those of stubs are the last in their section.
#define MAX_SEARCHED_RELOCATIONS 65536

static bool is_jump_through_slot(const uint8_t *code)
{
    return code[0] == 0xff && code[1] == 0x25;
}

static uint64_t slot_of_jump(const uint8_t *code, uint64_t address)
{
    int32_t distance;

    memcpy(&distance, code + 2, sizeof(distance));
    return address + JUMP_BYTES + distance;
}

// Linkers differ in what stands before the jump: an endbr64, a bnd prefix, the stub's number.
static uint64_t x86_slot(const struct file *file, struct elf_range stubs, uint64_t at)
{
    static const uint8_t jump_offsets[] = {0, 1, 4, 5, 6, 10};
    uint64_t start = at - at % STUB_BYTES, half = at % STUB_BYTES - at % SHORT_STUB_BYTES;
    uint8_t code[STUB_BYTES];

    file_read_some(file, stubs.offset + start, code, sizeof(code));
    if (is_jump_through_slot(code + half) && (!memcmp(code + half + JUMP_BYTES, "\x66\x90", 2) ||
                                              !memcmp(code + half + JUMP_BYTES, "\xcc\xcc", 2)))
        return slot_of_jump(code + half, stubs.address + start + half);
    FOR_EACH (offset, jump_offsets, ARRAY_LEN(jump_offsets))
        if (is_jump_through_slot(code + *offset))
            return slot_of_jump(code + *offset, stubs.address + start + *offset);
    return 0;
}

// adrp x16, PAGE; ldr x17, [x16, OFFSET]
static uint64_t arm64_slot(const struct file *file, struct elf_range stubs, uint64_t at)
{
    for (uint64_t back = 0; back <= MIN(at, STUB_BYTES); back += 4) {
        uint64_t start = at - at % 4 - back;
        uint32_t code[2];

        file_read_some(file, stubs.offset + start, code, sizeof(code));
        if ((code[0] & 0x9f00001f) != 0x90000010 || (code[1] & 0xffc003ff) != 0xf9400211)
            continue;

        int64_t pages = (int32_t)((code[0] >> 5 & 0x7ffff) << 13 | (code[0] >> 29 & 3) << 11) >> 11;
        return ((stubs.address + start) & ~UINT64_C(0xfff)) + pages * 4096 +
               (uint64_t)(code[1] >> 10 & 0xfff) * 8;
    }
    return 0;
}

static bool find_relocation(const struct file *file, struct elf_range range, uint64_t slot,
                            Elf64_Rela *out)
{
    size_t total = range.size / sizeof(*out), count = MIN(total, MAX_SEARCHED_RELOCATIONS);
    Elf64_Rela *relocations =
        file_read_copy(file, range.offset + (total - count) * sizeof(*out), count * sizeof(*out));
    bool found = false;

    FOR_EACH (relocation, relocations, count) {
        if (relocation->r_offset == slot) {
            *out = *relocation;
            found = true;
        }
    }
    free(relocations);
    return found;
}

bool plt_find_target(const struct file *file, const struct elf_layout *layout, uint64_t address,
                     struct symbol_match *out)
{
    const struct elf_range *parts = layout->parts;
    Elf64_Rela relocation;
    Elf64_Sym symbol;
    uint64_t slot = 0;

    FOR_EACH (stubs, parts + ELF_PLT, ELF_LAST_PLT - ELF_PLT + 1)
        if (address - stubs->address < stubs->size && !layout->is_32_bit)
            slot = (layout->machine == EM_X86_64 ? x86_slot : arm64_slot)(file, *stubs,
                                                                          address - stubs->address);
    if (!slot || !(find_relocation(file, parts[ELF_PLT_RELOCATIONS], slot, &relocation) ||
                   find_relocation(file, parts[ELF_RELOCATIONS], slot, &relocation)))
        return false;
    out->address = relocation.r_addend;
    out->name[0] = '\0';
    return !ELF64_R_SYM(relocation.r_info) ||
           (file_read(file,
                      parts[ELF_DYNSYM].offset + ELF64_R_SYM(relocation.r_info) * sizeof(symbol),
                      &symbol, sizeof(symbol)) &&
            file_read_string(file, parts[ELF_DYNSYM_NAMES].offset + symbol.st_name, out->name,
                             sizeof(out->name)));
}
