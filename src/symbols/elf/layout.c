// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/elf/layout.h"

#include <errno.h>
#include <gelf.h>
#include <string.h>
#include <zlib.h>

#include "base/mem.h"
#include "symbols/elf/arch.h"

#define MAX_PROGRAM_HEADERS 256
#define MAX_SECTIONS 4096
#define MAX_NOTE_BYTES 4096

static const struct {
    const char *name;
    enum elf_part part;
} named_parts[] = {
    {".eh_frame", ELF_EH_FRAME},
    {".gnu.hash", ELF_GNU_HASH},
    {".gnu_debuglink", ELF_DEBUGLINK},
    {".gnu_debugdata", ELF_DEBUGDATA},
    {".gopclntab", ELF_GO_TABLE},
    {".data.rel.ro.gopclntab", ELF_GO_TABLE},
    {".go.module", ELF_GO_MODULE},
    {".noptrdata", ELF_GO_DATA},
    {".text", ELF_TEXT},
    {".plt", ELF_PLT},
    {".plt.sec", ELF_SECOND_PLT},
    {".plt.got", ELF_GOT_PLT},
    {".iplt", ELF_LAST_PLT},
    {".rela.plt", ELF_PLT_RELOCATIONS},
    {".rela.dyn", ELF_RELOCATIONS},
    {".debug_frame", ELF_DEBUG_FRAME},
    {".debug_line", ELF_DEBUG_LINE},
    {".zdebug_line", ELF_DEBUG_LINE},
    {".note.stapsdt", ELF_USDT_NOTES},
    {".stapsdt.base", ELF_USDT_BASE},
};

static void read_notes(Elf *elf, uint64_t offset, uint64_t size, struct elf_layout *layout)
{
    if (size > MAX_NOTE_BYTES)
        return;
    Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)offset, size, ELF_T_NHDR);
    size_t at = 0, name, value;
    GElf_Nhdr note;

    while (data && (at = gelf_getnote(data, at, &note, &name, &value))) {
        const char *bytes = data->d_buf;

        if (note.n_namesz != sizeof(ELF_NOTE_GNU) ||
            memcmp(bytes + name, ELF_NOTE_GNU, note.n_namesz) != 0)
            continue;
        layout->has_glibc_tag |= note.n_type == NT_GNU_ABI_TAG;
        if (note.n_type == NT_GNU_BUILD_ID && !layout->build_id_size &&
            note.n_descsz <= ELF_MAX_BUILD_ID) {
            memcpy(layout->build_id, bytes + value, note.n_descsz);
            layout->build_id_size = note.n_descsz;
        }
    }
}

static void read_segments(Elf *elf, int count, struct elf_layout *layout)
{
    GElf_Phdr header;

    for (int i = 0; i < count && gelf_getphdr(elf, i, &header); i++) {
        struct elf_range range = {header.p_vaddr, header.p_offset, header.p_filesz};

        if (header.p_type == PT_LOAD && layout->segment_count < ELF_MAX_SEGMENTS)
            layout->segments[layout->segment_count++] =
                (struct elf_segment){range, header.p_memsz, header.p_flags & PF_X};
        else if (header.p_type == PT_GNU_EH_FRAME)
            layout->parts[ELF_EH_FRAME_HDR] = range;
        else if (header.p_type == PT_NOTE)
            read_notes(elf, range.offset, range.size, layout);
    }
}

static struct elf_range section_range(Elf *elf, size_t index)
{
    GElf_Shdr header;

    if (!gelf_getshdr(elf_getscn(elf, index), &header) || header.sh_type == SHT_NOBITS ||
        (header.sh_flags & SHF_COMPRESSED))
        return (struct elf_range){0};
    return (struct elf_range){header.sh_addr, header.sh_offset, header.sh_size};
}

static void take_section(const GElf_Shdr *header, enum elf_part part, struct elf_layout *layout)
{
    bool is_compressed = header->sh_flags & SHF_COMPRESSED;
    bool is_readable = header->sh_type != SHT_NOBITS && (!is_compressed || part >= ELF_DEBUG_FRAME);

    layout->parts[part] =
        (struct elf_range){header->sh_addr, header->sh_offset, is_readable ? header->sh_size : 0};
    if (part == ELF_DEBUG_FRAME)
        layout->has_compressed_frames = is_compressed;
}

static void read_sections(Elf *elf, const struct file *file, const GElf_Ehdr *file_header,
                          struct elf_layout *layout)
{
    // elf_strptr() would load, and even inflate, a table of any size.
    struct elf_range names = section_range(elf, file_header->e_shstrndx);
    GElf_Shdr header;
    char name[32];

    for (size_t i = 1; i < file_header->e_shnum && gelf_getshdr(elf_getscn(elf, i), &header); i++) {
        if (header.sh_type == SHT_NOTE)
            read_notes(elf, header.sh_offset, header.sh_size, layout);
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) {
            enum elf_part part = header.sh_type == SHT_SYMTAB ? ELF_SYMTAB : ELF_DYNSYM;

            layout->parts[part] = section_range(elf, i);
            layout->parts[part + 1] = section_range(elf, header.sh_link);
        } else if (header.sh_name < names.size &&
                   file_read_string(file, names.offset + header.sh_name, name, sizeof(name))) {
            FOR_EACH (named, named_parts, ARRAY_LEN(named_parts))
                if (!strcmp(name, named->name))
                    take_section(&header, named->part, layout);
        }
    }
}

// libelf allocates by these counts, and takes a count of 0 to mean that a larger one follows.
#define HAS_FAIR_COUNTS(header)                                                                    \
    ((header).e_phnum <= MAX_PROGRAM_HEADERS && (header).e_shnum <= MAX_SECTIONS &&                \
     ((header).e_shnum || !(header).e_shoff))

static bool is_acceptable(const struct file *file)
{
    union {
        Elf64_Ehdr wide;
        Elf32_Ehdr narrow;
    } header;
    const unsigned char *ident = header.wide.e_ident;

    if (!file_read(file, 0, &header, sizeof(header)) || memcmp(ident, ELFMAG, SELFMAG) != 0 ||
        ident[EI_DATA] != ELFDATA2LSB)
        return false;
    return ident[EI_CLASS] == ELFCLASS32 ? HAS_FAIR_COUNTS(header.narrow)
                                         : HAS_FAIR_COUNTS(header.wide);
}

static bool read_here(const struct file *file, void *out)
{
    struct elf_layout *layout = out;
    GElf_Ehdr header;

    *layout = (struct elf_layout){0};
    if (!is_acceptable(file))
        return false;
    elf_version(EV_CURRENT);
    errno = 0;
    Elf *elf = elf_begin(file->fd, ELF_C_READ, NULL);
    bool is_elf = gelf_getehdr(elf, &header) && HAS_FAIR_COUNTS(header);

    if (is_elf) {
        layout->entry = header.e_entry;
        layout->machine = header.e_machine;
        layout->is_32_bit = gelf_getclass(elf) == ELFCLASS32;
        read_segments(elf, header.e_phnum, layout);
        read_sections(elf, file, &header, layout);
    }
    // libelf's own codes do not tell a failed read from a short file.
    file_note_error(errno);
    elf_end(elf);
    return is_elf;
}

bool elf_layout_read_any(const struct file *file, struct elf_layout *layout)
{
    *layout = (struct elf_layout){0};
    return file_apply(file, read_here, layout, sizeof(*layout));
}

bool elf_layout_read(const struct file *file, struct elf_layout *layout)
{
    if (elf_layout_read_any(file, layout) &&
        (layout->is_32_bit ? ARCH_ELF_MACHINE == EM_X86_64 && layout->machine == EM_386
                           : layout->machine == ARCH_ELF_MACHINE))
        return true;
    *layout = (struct elf_layout){0};
    return false;
}

// libelf would need the file's descriptor, and has no bound. Frees `packed`.
static void *inflate_section(const struct elf_layout *layout, uint8_t *packed, size_t max_size,
                             size_t *size)
{
    size_t header_size = layout->is_32_bit ? sizeof(Elf32_Chdr) : sizeof(Elf64_Chdr);
    uLongf wanted = 0;

    if (*size > header_size && ((Elf32_Chdr *)packed)->ch_type == ELFCOMPRESS_ZLIB)
        wanted =
            layout->is_32_bit ? ((Elf32_Chdr *)packed)->ch_size : ((Elf64_Chdr *)packed)->ch_size;

    uint8_t *bytes = wanted && wanted <= max_size ? mem_alloc(wanted + 1, 1) : NULL;
    if (bytes && uncompress(bytes, &wanted, packed + header_size, *size - header_size) != Z_OK) {
        free(bytes);
        bytes = NULL;
    }
    free(packed);
    *size = bytes ? wanted : 0;
    return bytes;
}

void *elf_layout_load(const struct file *file, const struct elf_layout *layout, enum elf_part part,
                      size_t max_size, size_t *size)
{
    struct elf_range range = layout->parts[part];
    uint8_t *bytes = range.size && range.size <= max_size
                         ? file_read_copy(file, range.offset, range.size)
                         : NULL;

    *size = bytes ? range.size : 0;
    return bytes && part == ELF_DEBUG_FRAME && layout->has_compressed_frames
               ? inflate_section(layout, bytes, max_size, size)
               : bytes;
}

bool elf_layout_code_address(const struct elf_layout *layout, uint64_t offset, uint64_t *address)
{
    FOR_EACH (segment, layout->segments, layout->segment_count) {
        if (segment->executable && offset - segment->range.offset < segment->range.size) {
            *address = offset - segment->range.offset + segment->range.address;
            return true;
        }
    }
    return false;
}

const struct elf_segment *elf_layout_segment(const struct elf_layout *layout, uint64_t address)
{
    FOR_EACH (segment, layout->segments, layout->segment_count)
        if (address - segment->range.address < segment->memory_size)
            return segment;
    return NULL;
}

uint64_t elf_layout_offset(const struct elf_layout *layout, uint64_t address)
{
    const struct elf_segment *segment = elf_layout_segment(layout, address);

    if (!segment || address - segment->range.address >= segment->range.size)
        return UINT64_C(3) << 62;
    return address - segment->range.address + segment->range.offset;
}

bool elf_layout_is_in_plt(const struct elf_layout *layout, uint64_t address)
{
    FOR_EACH (stubs, layout->parts + ELF_PLT, ELF_LAST_PLT - ELF_PLT + 1)
        if (address - stubs->address < stubs->size)
            return true;
    return false;
}

bool elf_layout_same_build_id(const struct elf_layout *a, const struct elf_layout *b)
{
    return a->build_id_size == b->build_id_size &&
           !memcmp(a->build_id, b->build_id, a->build_id_size);
}
