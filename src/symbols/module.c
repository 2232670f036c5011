// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/module.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/auxv.h>

#include "base/clock.h"
#include "symbols/elf/debug_file.h"
#include "symbols/elf/function_name.h"

#define RELOAD_NS NS_PER_S
#define RETRY_FAILED_NS (250 * NS_PER_MS)
#define RETRY_MISSING_NS NS_PER_S

// A worker fills this alone. The module looks at the results only once the job is done.
struct symbol_load {
    struct worker_job job;
    struct helper *helper;
    struct file *file;
    const struct elf_layout *layout;
    const char *path;
    pid_t pid;
    struct symbol_tables tables;
    size_t extra_bytes;
    uint64_t failed_ns; // not 0 if a read failed, so that another load may find more
};

struct module *module_create(struct module_context *context, const struct mapping *mapping)
{
    struct module *module = NEW(struct module);

    module->context = context;
    module->references = 1;
    module->mapping = *mapping;
    module->mapping.path = mem_strdup(mapping->path);
    return module;
}

void module_close_file(struct module *module)
{
    struct module_context *context = module->context;

    for (size_t i = 0; module->file && i < context->open.count; i++)
        if (context->open.items[i] == module)
            context->open.items[i] = context->open.items[--context->open.count];
    file_unref(module->file);
    module->file = NULL;
}

int module_compare_need(const struct module *a, const struct module *b)
{
    int order = COMPARE(a->users > 0, b->users > 0);

    return order ? order : COMPARE(a->used_ns, b->used_ns);
}

// Keeps the open files within their bound, after this module has got one.
static void count_open_file(struct module *module)
{
    struct module_context *context = module->context;
    struct module *victim = NULL;

    if (module->is_vdso)
        return;
    if (context->open.count >= context->max_open_files)
        VECTOR_FOR_EACH (other, &context->open)
            if (!victim || module_compare_need(*other, victim) < 0)
                victim = *other;
    if (victim)
        module_close_file(victim);
    VECTOR_PUSH(&context->open, module);
}

static uint8_t find_mark(const struct module *module, const struct file *file)
{
    const char *const *marks = module->context->marks;
    struct symbol_extent found;

    for (uint8_t i = 0; marks && marks[i]; i++)
        if (!strcmp(marks[i], MARK_OF_GO)
                ? module->go.function_count
                : elf_find_export(file, &module->layout, marks[i], &found))
            return i + 1;
    return 0;
}

bool module_take_file(struct module *module, struct file *file)
{
    unsigned failures = file_failures();
    bool is_first = !module->status.st_mode;

    if (file->helper)
        file_use_cache(file, module->context->blocks);
    if (is_first) {
        module->is_elf = elf_layout_read(file, &module->layout);
        go_table_read(file, &module->layout, &module->go);
        module->mark = find_mark(module, file);
    }
    file_trust_build_id(file, module->layout.build_id, module->layout.build_id_size);
    if (is_first && file_failures() != failures) {
        module->is_elf = false;
        module->mark = 0;
        module->layout = (struct elf_layout){0};
        module->go = (struct go_table){0};
        file_unref(file);
        return false;
    }
    module->status = file->status;
    module->file = file;
    count_open_file(module);
    return true;
}

// The kernel gives every 64-bit process the same vdso, so perftop's own serves for all.
static struct file *copy_vdso(void)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

    if (!image)
        return NULL;
    return file_from_bytes(image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize);
}

struct module *module_create_vdso(struct module_context *context, const struct mapping *mapping,
                                  struct file *image)
{
    struct module *module = module_create(context, mapping);
    struct file *file = image ?: copy_vdso();

    module->is_vdso = true;
    module->open_failed = !file || !module_take_file(module, file);
    return module;
}

bool module_open_file(struct module *module)
{
    if (module->file)
        return true;
    if (module->context->now_ns < module->retry_ns) {
        file_note_error(module->open_failed ? EAGAIN : ENOENT);
        return false;
    }
    unsigned failures = file_failures();
    struct file *file =
        module->is_vdso ? copy_vdso()
                        : mapped_file_open(module->context->helper, module->pid, &module->mapping);

    if (file && (!module->status.st_mode || file_same_version(&file->status, &module->status)))
        module_take_file(module, file);
    else
        file_unref(file);
    module->open_failed = !module->file && file_failures() != failures;
    if (!module->file)
        module->retry_ns =
            module->context->now_ns + (module->open_failed ? RETRY_FAILED_NS : RETRY_MISSING_NS);
    return module->file;
}

bool module_open_elf(struct module *module)
{
    return (module->is_elf || module->open_failed) && module_open_file(module) && module->is_elf;
}

void module_note_mapping(struct module *module, pid_t pid, uint64_t start, uint64_t end)
{
    module->pid = pid;
    module->mapping.start = start;
    module->mapping.end = end;
}

void module_unref(struct module *module)
{
    if (!module || --module->references)
        return;
    module_forget(module);
    file_unref(module->file);
    text_unref(module->build_id);
    free((char *)module->mapping.path);
    free(module);
}

struct module *module_use(struct module *module)
{
    if (module) {
        module->references++;
        module->users++;
    }
    return module;
}

void module_release(struct module *module)
{
    if (module)
        module->users--;
    module_unref(module);
}

const char *module_base_name(const struct module *module)
{
    const char *slash = strrchr(module->mapping.path, '/');

    return slash ? slash + 1 : module->mapping.path;
}

static void run_load(struct worker_job *job)
{
    struct symbol_load *load = (struct symbol_load *)job;
    unsigned failures = file_failures();
    struct symbol_table *full = symbol_table_load(load->file, load->layout, ELF_SYMTAB);

    if (!full)
        full = debug_file_symbols((struct debug_query){load->helper, load->file, load->layout,
                                                       load->path, .pid = load->pid});
    if (!full)
        full = debug_data_symbols(load->file, load->layout, &load->extra_bytes);
    load->tables.items[0] = full;
    load->tables.items[1] = symbol_table_load(load->file, load->layout, ELF_DYNSYM);
    load->failed_ns = file_failures() == failures ? 0 : clock_now_ns();
    file_unref(load->file);
    load->file = NULL;
}

static void drop_symbols(struct module *module)
{
    if (!module->load)
        return;
    file_unref(module->load->file);
    symbol_table_destroy(module->load->tables.items[0]);
    symbol_table_destroy(module->load->tables.items[1]);
    free(module->load);
    module->load = NULL;
}

static bool is_load_due(const struct module *module)
{
    return !module->load || (!module_is_loading(module) && module->load->failed_ns &&
                             module->context->now_ns > module->load->failed_ns + RELOAD_NS);
}

bool module_load_symbols(struct module *module, bool wait)
{
    if (is_load_due(module)) {
        if (!module_open_elf(module))
            return true;
        drop_symbols(module);
        module->load = NEW(struct symbol_load);
        *module->load = (struct symbol_load){
            .job.run = run_load,
            .helper = module->context->helper,
            .file = file_ref(module->file),
            .layout = &module->layout,
            .path = module->mapping.path,
            .pid = module->pid,
        };
        if (!workers_submit(module->context->workers, &module->load->job)) {
            drop_symbols(module);
            return wait;
        }
    }
    if (wait && module_is_loading(module))
        workers_wait(module->context->workers, &module->load->job);
    return !module_is_loading(module);
}

bool module_is_loading(const struct module *module)
{
    return module->load && !worker_job_is_done(&module->load->job);
}

bool module_has_name(const struct module *module, uint64_t offset)
{
    return table_get(&module->frames, offset);
}

bool module_can_name(struct module *module, uint64_t offset, bool wait)
{
    return module_has_name(module, offset) || module_load_symbols(module, wait);
}

bool module_find_symbol(const struct module *module, uint64_t address, struct symbol_match *match)
{
    return module->load && !module_is_loading(module) &&
           (symbol_table_find(module->load->tables.items[0], address, match) ||
            symbol_table_find(module->load->tables.items[1], address, match));
}

// Fills in the frame's offset and language too. The caller owns the result.
static const struct text *make_code_name(struct module *module, uint64_t offset,
                                         struct frame *frame)
{
    struct symbol_match match;
    uint64_t address = offset;
    bool is_code = elf_layout_code_address(&module->layout, offset, &address);

    frame->offset = address;
    frame->language = LANGUAGE_NATIVE;
    if (is_code) {
        // Go's own names come first, so that stripping changes none.
        if (module->go.function_count && module_open_file(module) &&
            go_table_name(&module->go, module->file, address, match.name, sizeof(match.name)) &&
            file_is_intact(module->file)) {
            frame->language = LANGUAGE_GO;
            return text_from(match.name);
        }

        const struct text *name =
            module->load && !module_is_loading(module)
                ? function_name(&module->load->tables,
                                elf_layout_is_in_plt(&module->layout, address) &&
                                        module_open_file(module)
                                    ? module->file
                                    : NULL,
                                &module->layout, address)
                : NULL;
        if (name)
            return name;
    }
    return text_printf("%s+0x%" PRIx64, module_base_name(module), address);
}

// Whether the symbols are all there, or there will never be any.
static bool has_final_symbols(const struct module *module)
{
    if (module->load)
        return !module_is_loading(module) && !module->load->failed_ns;
    return !module->open_failed && !(module->is_elf && module->file);
}

const struct frame *module_frame(struct module *module, uint64_t offset)
{
    const struct frame *frame = table_get(&module->frames, offset);

    if (frame)
        return frame;

    struct text_pool *texts = &module->context->names;
    struct frame fields = {.module = text_intern_string(texts, module->mapping.path)};
    unsigned failures = file_failures();
    bool is_final = has_final_symbols(module);
    const struct text *name = make_code_name(module, offset, &fields);

    if (!module->build_id)
        module->build_id = frame_build_id(module->layout.build_id, module->layout.build_id_size);
    fields.build_id = module->build_id;
    fields.name = text_intern(texts, name->chars, name->length);
    text_unref(name);
    frame = frame_intern(&module->context->frames, fields);
    if (is_final && file_failures() == failures) {
        table_add(&module->frames, offset, (void *)frame_ref(frame));
        module->cached_bytes += MODULE_ENTRY_BYTES + sizeof(*frame) + frame->name->length;
    }
    return frame;
}

const struct text *module_data_name(struct module *module, uint64_t address)
{
    struct symbol_match match;

    module->used_ns = module->context->now_ns;
    if (!module_find_symbol(module, address, &match))
        return NULL;
    const struct text *variable = demangle(match.name);

    if (address == match.address)
        return variable;
    const struct text *member =
        text_printf("%s+0x%" PRIx64, variable->chars, address - match.address);

    text_unref(variable);
    return member;
}

size_t module_bytes(const struct module *module)
{
    size_t bytes = module->cached_bytes + cfi_section_bytes(&module->eh_frame) +
                   cfi_section_bytes(&module->debug_frame);

    if (module->load && !module_is_loading(module))
        bytes += module->load->extra_bytes + symbol_table_bytes(module->load->tables.items[0]) +
                 symbol_table_bytes(module->load->tables.items[1]);
    return bytes;
}

void module_forget(struct module *module)
{
    const struct frame *frame;
    struct unwind_rule *rule;

    drop_symbols(module);
    TABLE_FOR_EACH (rule, &module->rules)
        rule_destroy(rule);
    TABLE_FOR_EACH (frame, &module->frames)
        frame_unref(frame);
    table_deinit(&module->rules);
    table_deinit(&module->frames);
    cfi_section_deinit(&module->eh_frame);
    cfi_section_deinit(&module->debug_frame);
    module->cached_bytes = 0;
}
