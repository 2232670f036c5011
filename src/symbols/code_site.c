// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/code_site.h"

#include <errno.h>
#include <string.h>

#include "symbols/internal.h"

struct code_site code_site_find(struct space *space, uint64_t address,
                                const struct text **generated)
{
    const struct area *area = areas_find(&space->areas, address);

    *generated = NULL;
    if (area && area->module)
        return (struct code_site){area->module, address - area->start + area->file_offset};
    if (area)
        *generated = perf_map_name(space_perf_map(space), address);
    return (struct code_site){0};
}

struct code_site code_site_named(struct symbols *symbols, const char *name, pid_t pid)
{
    struct code_site site = {0};
    struct module *module;

    TABLE_FOR_EACH (module, &symbols->modules.by_inode)
        FOR_EACH (entry, module->frames.entries, module->frames.capacity)
            if (entry->value && (!site.module || module->pid == pid) &&
                !strcmp(((const struct frame *)entry->value)->name->chars, name))
                site = (struct code_site){module, entry->key};
    return site;
}

bool code_site_is_loading(struct code_site site)
{
    return site.module && !module_load_symbols(site.module, false);
}

uint64_t code_site_address(struct code_site site)
{
    uint64_t address;

    return elf_layout_code_address(&site.module->layout, site.offset, &address) ? address : 0;
}

static bool find_extent(struct module *module, uint64_t address, struct function_text *out)
{
    struct symbol_match match;

    if (module_find_symbol(module, address, &match) && match.size) {
        *out = (struct function_text){.start = match.address, .size = match.size};
        return true;
    }
    *out = (struct function_text){0};
    return eh_frame_find_extent(module->file, &module->layout, &module->eh_frame, address,
                                &out->start, &out->size);
}

// A symbol can claim any extent, so this keeps what is shown to the file's code.
static bool is_all_code(const struct elf_layout *layout, const struct function_text *text)
{
    const struct elf_segment *segment = elf_layout_segment(layout, text->start);

    return segment && segment->executable && text->size <= segment->range.size &&
           text->start - segment->range.address <= segment->range.size - text->size;
}

static int read_function(struct code_site site, struct function_text *out, struct error *error)
{
    struct module *module = site.module;

    if (!module_open_file(module))
        return error_set(error, -ENOENT,
                         "its file is gone or cannot be opened; annotate it while it runs");
    if (!module->is_elf || module->layout.is_32_bit)
        return error_set(error, -ENOEXEC,
                         "its file is not a 64-bit ELF file for this machine; try objdump");
    if (!find_extent(module, code_site_address(site), out) || !is_all_code(&module->layout, out))
        return error_set(error, -ENODATA,
                         "no symbol or unwind data says where it starts and ends; install the "
                         "file's debug symbols");
    if (out->size > FUNCTION_MAX_BYTES)
        return error_set(error, -EFBIG, "it is longer than %d KiB; try objdump",
                         FUNCTION_MAX_BYTES >> 10);
    out->bytes =
        file_read_copy(module->file, elf_layout_offset(&module->layout, out->start), out->size);
    if (out->bytes && file_is_intact(module->file))
        return 0;
    free(out->bytes);
    out->bytes = NULL;
    return error_set(error, -ESTALE, "its file has changed since it ran; start the program again");
}

int code_site_read_function(struct code_site site, struct function_text *out, struct error *error)
{
    unsigned failures = file_failures();
    bool had_index = site.module->eh_frame.is_read;
    int result = read_function(site, out, error);

    if (file_failures() != failures && !had_index)
        cfi_section_deinit(&site.module->eh_frame);
    if (result && (file_failures() != failures || site.module->open_failed))
        return error_set(error, -EAGAIN, "its file cannot be read just now; check its mount");
    return result;
}

const struct text *code_site_name_target(struct code_site site, uint64_t address)
{
    struct module *module = site.module;

    if (!elf_layout_is_in_plt(&module->layout, address))
        return module_data_name(module, address);
    return text_ref(module_frame(module, elf_layout_offset(&module->layout, address))->name);
}
