// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/module.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/auxv.h>

#include "base/clock.h"
#include "symbols/elf/debug_file.h"
#include "symbols/unwind/cfi_program.h"

// What a table's slot and malloc add to each rule or name.
#define ENTRY_OVERHEAD_BYTES 48
#define LOADER_START_BYTES 128
#define PLT_HEADER_BYTES 32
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
    struct symbol_table *tables[2]; // the fuller one first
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

struct module *module_create_vdso(struct module_context *context, const struct mapping *mapping)
{
    struct module *module = module_create(context, mapping);
    struct file *file = copy_vdso();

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

// True if the file is open and is ELF. One that failed to open before is tried again.
static bool open_elf(struct module *module)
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

static const char *base_name(const struct module *module)
{
    const char *slash = strrchr(module->mapping.path, '/');

    return slash ? slash + 1 : module->mapping.path;
}

// Where every dynamic program begins. glibc gives these few instructions no unwind data.
static bool is_loader_start(const struct module *module, uint64_t address)
{
    return address - module->layout.entry < LOADER_START_BYTES &&
           !strncmp(base_name(module), "ld-", 3);
}

// arm64's vdso has no unwind data, and most of its functions have no frame record either.
static bool is_vdso_leaf(const struct module *module, uint64_t address)
{
    if (!module->is_vdso)
        return false;
    struct symbol_table *table = symbol_table_load(module->file, &module->layout, ELF_DYNSYM);
    struct symbol_match function;
    uint8_t *code = NULL;

    if (symbol_table_find(table, address, &function))
        code = file_read_copy(module->file, elf_layout_offset(&module->layout, function.address),
                              function.size);
    bool is_leaf = code && arch_is_frameless(code, function.size);

    free(code);
    symbol_table_destroy(table);
    return is_leaf;
}

static void derive_without_tables(const struct module *module, uint64_t address,
                                  struct unwind_rule *rule)
{
    struct elf_range plt = module->layout.parts[ELF_PLT];
    bool in_plt = address - plt.address < plt.size;

    if (is_loader_start(module, address)) {
        rule->kind = RULE_OUTERMOST;
    } else if (in_plt ? !ARCH_CALL_PUSHES && address - plt.address >= PLT_HEADER_BYTES
                      : is_vdso_leaf(module, address)) {
        rule->kind = RULE_MOVES;
        rule_add_leaf(rule);
    } else if (!in_plt) {
        // A PLT stub has no frame, so there the frame pointer would pass over its caller.
        rule->kind = RULE_FRAME_POINTER;
    }
}

static void derive_from_tables(struct module *module, uint64_t address, struct unwind_rule *rule)
{
    struct eh_frame_entry entry;

    if (go_table_rule(&module->go, module->file, address, rule))
        return;
    enum eh_frame_result result =
        eh_frame_find(module->file, &module->layout, &module->eh_frame_index, address, &entry);

    if (result == EH_FRAME_FOUND) {
        cfi_derive_rule(module->context->cfi, &entry, address, rule);
        eh_frame_entry_deinit(&entry);
    } else if (result == EH_FRAME_NONE) {
        derive_without_tables(module, address, rule);
    }
}

static void derive_rule(struct module *module, uint64_t offset, bool is_return,
                        struct unwind_rule *rule)
{
    uint8_t window[2 * ARCH_CODE_REACH];
    const uint8_t *code = window + ARCH_CODE_REACH;
    uint64_t address;

    if (!elf_layout_code_address(&module->layout, offset - is_return, &address))
        return;
    file_read_some(module->file, offset - ARCH_CODE_REACH, window, sizeof(window));
    rule->follows_call = arch_follows_call(code);
    // Signal trampolines and clone() have no dependable unwind data, so they are matched by code.
    if (arch_is_signal_return(code)) {
        rule->kind = RULE_MOVES;
        rule->is_signal_return = true;
        for (unsigned i = 0; i < ARCH_REGISTERS; i++)
            rule_add(rule, MOVE_LOAD, i, ARCH_SP, arch_signal_slot(i));
    } else if (!is_return && arch_is_in_clone(code)) {
        rule->kind = RULE_CLONE;
        rule_add_leaf(rule);
    } else {
        derive_from_tables(module, address, rule);
    }
}

const struct unwind_rule *module_rule(struct module *module, uint64_t offset, bool is_return)
{
    static const struct unwind_rule stop = {.kind = RULE_STOP};
    uint64_t key = offset << 1 | is_return;
    struct unwind_rule *rule = table_get(&module->rules, key);

    module->used_ns = module->context->now_ns;
    if (rule)
        return rule;
    if (!open_elf(module))
        return &stop;
    unsigned failures = file_failures();
    bool had_index = module->eh_frame_index.built;

    rule = rule_create();
    derive_rule(module, offset, is_return, rule);
    if (!file_is_intact(module->file) || file_failures() != failures) {
        if (!had_index && file_failures() != failures)
            eh_frame_index_deinit(&module->eh_frame_index);
        rule_destroy(rule);
        return &stop;
    }
    rule = rule_shrink(rule);
    table_add(&module->rules, key, rule);
    module->cached_bytes += ENTRY_OVERHEAD_BYTES + sizeof(*rule) +
                            rule->move_count * sizeof(struct rule_move) +
                            (rule->program ? rule->program->size : 0);
    // Start now: a debug file is looked for under the process's root, which goes when it exits.
    module_load_symbols(module, false);
    return rule;
}

static void run_load(struct worker_job *job)
{
    struct symbol_load *load = (struct symbol_load *)job;
    unsigned failures = file_failures();
    struct symbol_table *full = symbol_table_load(load->file, load->layout, ELF_SYMTAB);

    if (!full)
        full = debug_file_symbols(load->helper, load->file, load->layout, load->path, load->pid);
    if (!full)
        full = debug_data_symbols(load->file, load->layout, &load->extra_bytes);
    load->tables[0] = full;
    load->tables[1] = symbol_table_load(load->file, load->layout, ELF_DYNSYM);
    load->failed_ns = file_failures() == failures ? 0 : clock_now_ns();
    file_unref(load->file);
    load->file = NULL;
}

static void drop_symbols(struct module *module)
{
    if (!module->load)
        return;
    file_unref(module->load->file);
    symbol_table_destroy(module->load->tables[0]);
    symbol_table_destroy(module->load->tables[1]);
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
        if (!open_elf(module))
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
           (symbol_table_find(module->load->tables[0], address, match) ||
            symbol_table_find(module->load->tables[1], address, match));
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
        if (module_find_symbol(module, address, &match))
            return demangle(match.name);
    }
    return text_printf("%s+0x%" PRIx64, base_name(module), address);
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
        module->cached_bytes += ENTRY_OVERHEAD_BYTES + sizeof(*frame) + frame->name->length;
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
    size_t bytes = module->cached_bytes + eh_frame_index_bytes(&module->eh_frame_index);

    if (module->load && !module_is_loading(module))
        bytes += module->load->extra_bytes + symbol_table_bytes(module->load->tables[0]) +
                 symbol_table_bytes(module->load->tables[1]);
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
    eh_frame_index_deinit(&module->eh_frame_index);
    module->cached_bytes = 0;
}
