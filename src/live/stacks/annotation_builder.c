// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/annotation_builder.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "symbols/elf/disassembly.h"

struct annotation_builder {
    struct ip_histogram *histogram;
    struct annotation *result;
    struct hit chosen;      // some place in the function; it borrows all that it points to
    uint64_t named_samples; // in all functions of the name
    struct function_text text;
    VECTOR(struct sampled {
        uint64_t address;
        const struct hit *hit;
    })
    sampled; // by rising address
};

static bool is_better(const struct hit *hit, const struct hit *other, pid_t pid)
{
    int order = COMPARE(hit->pid == pid, other->pid == pid);

    return !other->samples || (order ? order > 0 : hit->weight > other->weight);
}

static int choose(struct annotation_builder *builder, struct symbols *symbols, pid_t pid,
                  struct error *error)
{
    const struct text *name = builder->result->function;
    struct hit *chosen = &builder->chosen;
    struct hit *hit;

    TABLE_FOR_EACH (hit, &builder->histogram->table) {
        if (!text_equal(hit_name(hit), name))
            continue;
        builder->named_samples += hit->samples;
        if (is_better(hit, chosen, pid))
            *chosen = *hit;
    }
    if (chosen->samples && !chosen->site.module && !chosen->kernel_address)
        return error_set(error, -ENOEXEC,
                         "it is generated code, which is in no file, and perftop does not read a "
                         "process's memory for it; use the runtime's own disassembler");
    if (!chosen->samples)
        chosen->site = code_site_named(symbols, name->chars, pid);
    if (!chosen->samples && !chosen->site.module)
        chosen->kernel_address = kernel_symbols_address(builder->histogram->kernel, name->chars);
    if (!chosen->site.module && !chosen->kernel_address)
        return error_set(error, -ENOENT,
                         "no sample, stack or kernel symbol has that name; spell it as a stack "
                         "does, and watch while it runs");
    builder->result->place =
        text_from(chosen->site.module ? chosen->site.module->mapping.path : "[kernel]");
    return 0;
}

static int read_kernel_function(struct annotation_builder *builder, struct error *error)
{
    struct kernel_symbols *kernel = builder->histogram->kernel;
    struct function_text *text = &builder->text;
    uint64_t address = builder->chosen.kernel_address;
    const uint8_t *bytes;

    if (!kernel_symbols_available(kernel))
        return error_set(error, -EPERM,
                         "the kernel hides its addresses; set kernel.kptr_restrict below 2");
    if (!kernel_symbols_function(kernel, address, &text->start, &text->size) ||
        !text_equal(kernel_symbols_name(kernel, address), builder->result->function))
        return error_set(error, -ENOENT,
                         "it is not in the kernel's text any more; annotate it while it is loaded");
    if (text->size > FUNCTION_MAX_BYTES)
        return error_set(error, -EFBIG, "it is longer than %d KiB; try perf annotate",
                         FUNCTION_MAX_BYTES >> 10);

    int result =
        patched_text_read(kernel_symbols_text(kernel), text->start, text->size, &bytes, error);
    if (!result)
        text->bytes = memcpy(mem_alloc(text->size, 1), bytes, text->size);
    return result;
}

static int compare_sampled(const void *a, const void *b)
{
    return COMPARE(((const struct sampled *)a)->address, ((const struct sampled *)b)->address);
}

// By extent and not by name, since without a symbol each instruction has a name of its own.
static void gather_hits(struct annotation_builder *builder)
{
    const struct hit *hit;

    TABLE_FOR_EACH (hit, &builder->histogram->table) {
        if (hit->site.module != builder->chosen.site.module ||
            (!hit->site.module && !text_equal(hit->name, builder->result->function)))
            continue;

        uint64_t address = hit->site.module ? code_site_address(hit->site) : hit->kernel_address;
        if (address - builder->text.start < builder->text.size)
            VECTOR_PUSH(&builder->sampled, (struct sampled){address, hit});
    }
    VECTOR_SORT(&builder->sampled, compare_sampled);
}

static const struct text *name_target(const struct annotation_builder *builder, uint64_t target)
{
    struct kernel_symbols *kernel = builder->histogram->kernel;
    uint64_t start, size;

    if (target - builder->text.start < builder->text.size)
        return text_printf("+0x%" PRIx64, target - builder->text.start);
    if (builder->chosen.site.module)
        return code_site_name_target(builder->chosen.site, target);

    const struct text *name = kernel_symbols_name(kernel, target);
    if (kernel_symbols_in_core(kernel, target) &&
        kernel_symbols_function(kernel, target, &start, &size) && start != target)
        return text_printf("%s+0x%" PRIx64, name->chars, target - start);
    return text_ref(name);
}

// After an instruction of unknown length, only a sample or a branch shows where another starts.
static uint64_t next_known_start(const struct annotation_builder *builder, uint64_t address,
                                 const uint8_t *is_target)
{
    uint64_t next = builder->text.start + builder->text.size;

    VECTOR_FOR_EACH (sampled, &builder->sampled)
        if (sampled->address > address)
            next = MIN(next, sampled->address);
    while (++address < next && !is_target[address - builder->text.start])
        continue;
    return address;
}

static void add_line(struct annotation_builder *builder, uint64_t address,
                     const struct disassembled *decoded)
{
    struct annotation_line line = {
        .address = address,
        .size = decoded->size,
        .patched =
            builder->chosen.kernel_address &&
            patched_text_was_patched(kernel_symbols_text(builder->histogram->kernel), address),
        .instruction = decoded->text[0] ? text_from(decoded->text) : NULL,
        .target = decoded->target ? name_target(builder, decoded->target) : NULL,
    };

    memcpy(line.bytes, builder->text.bytes + (address - builder->text.start), line.size);
    VECTOR_PUSH(&builder->result->lines, line);
}

static void disassemble(struct annotation_builder *builder)
{
    struct disassembler *disassembler = disassembler_create(MACHINE_NATIVE);
    const struct function_text *text = &builder->text;
    uint8_t *is_target = mem_alloc(text->size, 1);
    uint64_t unknown_end = 0;

    for (uint64_t offset = 0; offset < text->size;) {
        uint64_t address = text->start + offset;
        struct disassembled decoded = {0};

        if (address >= unknown_end)
            decoded =
                disassembler_describe(disassembler, text->bytes + offset,
                                      MIN(text->size - offset, ANNOTATION_LINE_BYTES), address);
        if (!decoded.size && address >= unknown_end)
            unknown_end = next_known_start(builder, address, is_target);
        if (!decoded.size)
            decoded.size = MIN(unknown_end - address, ANNOTATION_LINE_BYTES);
        if (decoded.target - text->start < text->size)
            is_target[decoded.target - text->start] = true;
        add_line(builder, address, &decoded);
        offset += decoded.size;
    }
    free(is_target);
    disassembler_destroy(disassembler);
}

static void count_samples(struct annotation_builder *builder)
{
    struct annotation *result = builder->result;

    VECTOR_FOR_EACH (sampled, &builder->sampled) {
        struct annotation_line *line = annotation_line_at(result, sampled->address);

        line->samples += sampled->hit->samples;
        line->weight += sampled->hit->weight;
        result->samples += sampled->hit->samples;
        result->weight += sampled->hit->weight;
    }
}

static void add_notes(const struct annotation_builder *builder)
{
    struct annotation *result = builder->result;

    if (!builder->histogram->total_weight)
        VECTOR_PUSH(
            &result->notes,
            text_from(
                "No samples yet. If sampling is off, press F, or start perftop with -F 999."));
    else if (!result->samples)
        VECTOR_PUSH(&result->notes, text_from("No sample has fallen in this function itself."));
    if (builder->named_samples > result->samples)
        VECTOR_PUSH(&result->notes,
                    text_printf("Other functions of this name have %" PRIu64 " more samples.",
                                builder->named_samples - result->samples));
    if (builder->histogram->forgotten)
        VECTOR_PUSH(&result->notes,
                    text_printf("%" PRIu64 " samples of cold code, here or elsewhere, were "
                                "forgotten to bound memory.",
                                builder->histogram->forgotten));
}

// Asks of every hit, so that all the loads start together.
static bool is_any_loading(const struct ip_histogram *histogram)
{
    const struct hit *hit;
    bool loading = false;

    TABLE_FOR_EACH (hit, &histogram->table)
        loading |= !hit->name && code_site_is_loading(hit->site);
    return loading;
}

const struct annotation *annotate(struct ip_histogram *histogram, struct symbols *symbols,
                                  const char *function, pid_t pid)
{
    if (is_any_loading(histogram))
        return NULL;

    struct annotation_builder builder = {.histogram = histogram,
                                         .result = annotation_create(function)};
    struct error error;
    int status = disassembler_check(&error) ?: choose(&builder, symbols, pid, &error);

    if (!status && code_site_is_loading(builder.chosen.site)) {
        annotation_unref(builder.result);
        return NULL;
    }
    builder.result->all_weight = histogram->total_weight;
    if (!status)
        status = builder.chosen.site.module
                     ? code_site_read_function(builder.chosen.site, &builder.text, &error)
                     : read_kernel_function(&builder, &error);
    if (status) {
        builder.result->problem = text_from(error.message);
        return builder.result;
    }
    if (builder.chosen.site.module) {
        struct module *module = builder.chosen.site.module;

        builder.result->first =
            frame_ref(module_frame(module, elf_layout_offset(&module->layout, builder.text.start)));
        builder.result->pid = module->pid;
    }
    gather_hits(&builder);
    disassemble(&builder);
    count_samples(&builder);
    add_notes(&builder);
    free(builder.text.bytes);
    VECTOR_FREE(&builder.sampled);
    return builder.result;
}
